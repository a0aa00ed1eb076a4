"""What each block of an array accelerator takes of an xc7 part. `array` adds them up."""

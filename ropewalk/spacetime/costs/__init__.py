"""What each block of an array accelerator takes of an xc7 or ECP5 part. `array` adds them up."""

"""What a loop nest computes, as frozen values."""

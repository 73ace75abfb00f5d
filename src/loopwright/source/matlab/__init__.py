"""Reading matrix algebra: Build to Order kernels, and MATLAB or Octave functions."""

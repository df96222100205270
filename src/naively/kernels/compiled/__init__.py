"""The Numba forms of the kernels. Importing any module here loads Numba."""

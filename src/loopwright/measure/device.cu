// Prints the limits of the GPU that a program would get, or else why there is none.
#include <cuda_runtime.h>
#include <stdio.h>

int main() {
    int device = 0;
    cudaDeviceProp facts;
    cudaError_t error = cudaGetDevice(&device);
    if (error == cudaSuccess) error = cudaGetDeviceProperties(&facts, device);
    if (error != cudaSuccess) return puts(cudaGetErrorString(error)), 1;
    printf("%d %d %ld %s sm_%d%d\n", facts.warpSize, facts.maxThreadsPerBlock, (long)facts.sharedMemPerBlock, facts.name,
           facts.major, facts.minor);
}

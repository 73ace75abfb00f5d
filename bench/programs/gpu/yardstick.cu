// Prints the best seconds of `copy N` or `cublas N`, on N x N floats that are on the device already.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// cuBLAS is loaded as the program runs, since not every toolkit has it. Its default mode is plain FP32.
typedef int Create(void **handle);
typedef int Sgemm(void *handle, int, int, int m, int n, int k, const float *alpha, const float *a, int lda,
                  const float *b, int ldb, const float *beta, float *c, int ldc);

static void require(bool holds, const char *what) {
    if (!holds) fprintf(stderr, "%s\n", what), exit(1);
}

int main(int, char **argv) {
    const int n = atoi(argv[2]);
    const size_t bytes = 4UL * n * n;
    float *a, *b, *c, *values = (float *)malloc(bytes), one = 1, zero = 0, best = 1e30f;
    require(!cudaMalloc((void **)&a, bytes) && !cudaMalloc((void **)&b, bytes) && !cudaMalloc((void **)&c, bytes), "no memory on a GPU");
    for (long k = 0; k < (long)n * n; k++) values[k] = k % 7 - 2;
    cudaMemcpy(a, values, bytes, cudaMemcpyHostToDevice), cudaMemcpy(b, values, bytes, cudaMemcpyHostToDevice);
    void *library = 0, *handle = 0;
    Sgemm *sgemm = 0;
    if (!strcmp(argv[1], "cublas")) {
        const char *names[] = {"libcublas.so", "libcublas.so.13", "libcublas.so.12", "libcublas.so.11"};
        for (const char *name : names) library = library ? library : dlopen(name, RTLD_NOW);
        require(library, "cuBLAS was not found; add its folder to LD_LIBRARY_PATH");
        require(!((Create *)dlsym(library, "cublasCreate_v2"))(&handle), "cuBLAS does not start");
        sgemm = (Sgemm *)dlsym(library, "cublasSgemm_v2");
    }
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    for (int round = 0; round < 12; round++) {
        float milliseconds = 0;
        cudaEventRecord(start, 0);
        require(!(sgemm ? sgemm(handle, 0, 0, n, n, n, &one, a, n, b, n, &zero, c, n) : cudaMemcpy(c, a, bytes, cudaMemcpyDeviceToDevice)), "a call failed");
        cudaEventRecord(stop, 0);
        require(!cudaStreamSynchronize(0) && !cudaEventElapsedTime(&milliseconds, start, stop), "the timing failed");
        best = milliseconds < best ? milliseconds : best;
    }
    printf("%g\n", best / 1e3);
}

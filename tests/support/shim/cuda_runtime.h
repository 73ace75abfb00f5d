// Enough of CUDA to run generated kernels on a CPU: a thread for each of a block's, and barriers.
// Memory is allocated exactly and starts as rubbish, blocks run last to first, and call number $SHIM_FAIL fails.
#pragma once
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __launch_bounds__(...)

namespace {

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
enum cudaError_t { cudaSuccess, cudaErrorUnknown };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
// The limits are small, so that kernels must go through their blocks in strides.
enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount = 1, cudaDevAttrMaxGridDimZ, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimX = 5,
    cudaDevAttrMaxThreadsPerMultiProcessor = 2048
};
struct cudaLaunchConfig_t { dim3 gridDim, blockDim; };
struct cudaFuncAttributes { int numRegs; };
struct cudaDeviceProp { const char *name; int warpSize, maxThreadsPerBlock, sharedMemPerBlock, major, minor; };
typedef double *cudaEvent_t;

thread_local dim3 threadIdx, blockIdx;
thread_local bool has_waited;
dim3 gridDim;
pthread_barrier_t barrier;

inline void __syncthreads() { has_waited = true, pthread_barrier_wait(&barrier); }

inline cudaError_t outcome() {
    static int calls;
    return getenv("SHIM_FAIL") && ++calls == atoi(getenv("SHIM_FAIL")) ? cudaErrorUnknown : cudaSuccess;
}
inline void record(const char *what, long count) {
    if (FILE *file = getenv("SHIM_LOG") ? fopen(getenv("SHIM_LOG"), "a") : 0) fprintf(file, "%s %ld\n", what, count), fclose(file);
}

inline cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, outcome(); }
inline cudaError_t cudaGetDevice(int *device) { return *device = 0, outcome(); }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "the shim was told to fail"; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp *facts, int) { return *facts = {"Shim", 32, 1024, 49152, 9, 0}, outcome(); }
inline cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int) { return *value = which, outcome(); }
inline cudaError_t cudaStreamSynchronize(int) { return outcome(); }
inline cudaError_t cudaMalloc(void **memory, size_t bytes) {
    if (outcome() || posix_memalign(memory, 256, bytes)) return cudaErrorUnknown;
    return memset(*memory, 0x7b, bytes), cudaSuccess;
}
inline cudaError_t cudaFree(void *memory) { return free(memory), cudaSuccess; }
inline cudaError_t cudaMemset(void *memory, int value, size_t bytes) { return memset(memory, value, bytes), outcome(); }
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind way) {
    return record(way == cudaMemcpyHostToDevice ? "in" : "out", bytes), memcpy(to, from, bytes), outcome();
}
inline cudaError_t cudaEventCreate(cudaEvent_t *event) { return *event = (double *)malloc(8), cudaSuccess; }
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return cudaFree(event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, int) {
    timespec now;
    return clock_gettime(CLOCK_MONOTONIC, &now), *event = 1e3 * now.tv_sec + 1e-6 * now.tv_nsec, cudaSuccess;
}
inline cudaError_t cudaEventElapsedTime(float *time, cudaEvent_t from, cudaEvent_t to) { return *time = *to - *from, cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *facts, Kernel) { return *facts = {24}, cudaSuccess; }
template <class Kernel> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel, int threads, int) {
    return *blocks = 1024 / threads, cudaSuccess;
}

inline dim3 place_of(unsigned number, dim3 shape) { return dim3(number % shape.x, number / shape.x % shape.y, number / shape.x / shape.y); }

template <class Kernel, class... Arguments> cudaError_t cudaLaunchKernelEx(cudaLaunchConfig_t *shape, Kernel kernel, Arguments... arguments) {
    auto run = [&](unsigned thread) {
        threadIdx = place_of(thread, shape->blockDim);
        for (unsigned block = gridDim.x * gridDim.y * gridDim.z; block--;) {
            blockIdx = place_of(block, gridDim), has_waited = false;
            kernel(arguments...);
            // Blocks take turns at the shared memory. Without any, a barrier would only hide races.
            if (has_waited) __syncthreads();
        }
    };
    struct Start { decltype(run) *work; unsigned thread; pthread_t id; } starts[1024];
    unsigned count = shape->blockDim.x * shape->blockDim.y * shape->blockDim.z;
    if (outcome() || count > 1024) return cudaErrorUnknown;
    record("launch", count), gridDim = shape->gridDim, pthread_barrier_init(&barrier, 0, count);
    for (unsigned k = 0; k < count; k++) {
        starts[k].work = &run, starts[k].thread = k;
        auto start = [](void *own) -> void * { return (*((Start *)own)->work)(((Start *)own)->thread), nullptr; };
        if (pthread_create(&starts[k].id, 0, start, starts + k)) abort();
    }
    for (unsigned k = 0; k < count; k++) pthread_join(starts[k].id, 0);
    return pthread_barrier_destroy(&barrier), cudaSuccess;
}

}  // namespace

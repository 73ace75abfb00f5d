// What the generated CUDA functions share. Stored variants call these names, so their meaning must not change.
// It needs no C++ library, so that a C or Fortran compiler can link it.
#include <cuda_runtime.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

namespace {

#define LW_HELPER [[maybe_unused]] __host__ __device__ inline
LW_HELPER long LW_min(long a, long b) { return a < b ? a : b; }
LW_HELPER long LW_max(long a, long b) { return a > b ? a : b; }
LW_HELPER long LW_floor(long a, long b) { return (a < 0 ? a - b + 1 : a) / b; }

// One call of a variant. After the first error it does nothing more, and the caller's memory is as it was.
struct LW_Call {
    bool ok = true;
    const char *report = getenv("LOOPWRIGHT_CUDA_REPORT");
    int device = 0, registers = 0;
    double occupancy = 1;
    cudaEvent_t started = 0, stopped = 0;

    LW_Call() {
        int count = 0;
        if (check(cudaGetDeviceCount(&count)) && (ok = count > 0)) check(cudaGetDevice(&device));
    }
    ~LW_Call() {
        if (started) cudaEventDestroy(started);
        if (stopped) cudaEventDestroy(stopped);
        if (!ok) cudaGetLastError();
    }
    bool check(cudaError_t error) { return ok = ok && error == cudaSuccess; }
    long limit(cudaDeviceAttr attribute) {
        int value = 1;
        check(cudaDeviceGetAttribute(&value, attribute, device));
        return value;
    }
    template <class T> T *on_device(long count) {
        void *memory = 0;
        if (ok) check(cudaMalloc(&memory, sizeof(T) * LW_max(count, 1)));
        return (T *)memory;
    }
    template <class T> T *on_host(long count) {
        void *memory = ok ? calloc(LW_max(count, 1), sizeof(T)) : 0;
        ok = memory != 0;
        return (T *)memory;
    }
    template <class T> void copy(T *to, const T *from, long count, cudaMemcpyKind way) {
        if (ok) check(cudaMemcpy(to, from, sizeof(T) * count, way));
    }
    void mark(cudaEvent_t *event) {
        if (ok && report && check(cudaEventCreate(event))) check(cudaEventRecord(*event, 0));
    }
    void start() { mark(&started); }
    void stop() { mark(&stopped); }
    bool finish() {
        float milliseconds = 0;
        if (ok) check(cudaStreamSynchronize(0));
        if (ok && report && check(cudaEventElapsedTime(&milliseconds, started, stopped)))
            if (FILE *file = fopen(report, "a")) {
                fprintf(file, "%.0f %d %.0f\n", 1e6 * milliseconds, registers, 1000 * occupancy);
                fclose(file);
            }
        return ok;
    }
};

// More blocks than this would only wait for the others.
[[maybe_unused]] inline long LW_resident(LW_Call &call) { return 32 * call.limit(cudaDevAttrMultiProcessorCount); }

// A kernel goes through its blocks in strides of the grid, so that may be smaller than they are many.
template <class... Parameters, class... Arguments>
void LW_launch(LW_Call &call, void (*kernel)(Parameters...), long most, long x, long y, long z, int tx, int ty, int tz,
               Arguments... arguments) {
    if (!call.ok || x < 1 || y < 1 || z < 1) return;
    x = LW_min(LW_min(x, most), call.limit(cudaDevAttrMaxGridDimX));
    y = LW_min(LW_min(y, most / x), call.limit(cudaDevAttrMaxGridDimY));
    z = LW_min(LW_min(z, most / x / y), call.limit(cudaDevAttrMaxGridDimZ));
    cudaLaunchConfig_t shape = {};
    shape.gridDim = dim3(x, y, z), shape.blockDim = dim3(tx, ty, tz);
    call.check(cudaLaunchKernelEx(&shape, kernel, (Parameters)arguments...));
    if (!call.report) return;
    cudaFuncAttributes facts = {};
    int blocks = 0;
    call.check(cudaFuncGetAttributes(&facts, kernel));
    call.check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, tx * ty * tz, 0));
    call.registers = LW_max(call.registers, facts.numRegs);
    double share = (double)blocks * tx * ty * tz / call.limit(cudaDevAttrMaxThreadsPerMultiProcessor);
    if (share < call.occupancy) call.occupancy = share;
}

enum { LW_USED, LW_READ, LW_WRITTEN };

// The cell for some coordinates is at their sum, each times its stride, less `first`.
template <class T, int Rank> struct LW_Array {
    struct Box { bool holds; long low[Rank], high[Rank]; } boxes[3] = {};
    long first = 0, length = 0, stride[Rank] = {};
    T *cells = 0, *staged = 0;
    unsigned char *marks = 0, *staged_marks = 0;

    ~LW_Array() {
        if (cells) cudaFree(cells);
        if (marks) cudaFree(marks);
        free(staged), free(staged_marks);
    }
    long at(const long (&point)[Rank]) {
        long index = -first;
        for (int d = 0; d < Rank; d++) index += point[d] * stride[d];
        return index;
    }
    void allocate(LW_Call &call, bool is_staged, bool has_marks) {
        Box &all = boxes[LW_USED];
        length = all.holds;
        for (int d = Rank - 1; d >= 0; d--) {
            long side = all.high[d] - all.low[d] + 1;
            if ((double)length * side > 0x1p50) call.ok = false, length = 0;
            stride[d] = length, length *= side;
        }
        first = at(all.low);
        cells = call.on_device<T>(length);
        if (is_staged) staged = call.on_host<T>(length);
        if (!has_marks) return;
        marks = call.on_device<unsigned char>(length), staged_marks = call.on_host<unsigned char>(length);
        if (call.ok) call.check(cudaMemset(marks, 0, length));
    }
    template <class U> void move(LW_Call &call, int use, U *to, const U *from, cudaMemcpyKind way) {
        long low = at(boxes[use].low), high = at(boxes[use].high);
        if (boxes[use].holds) call.copy(to + low, from + low, high - low + 1, way);
    }
    void upload(LW_Call &call, const T *from) { move(call, LW_READ, cells, from, cudaMemcpyHostToDevice); }
    void download(LW_Call &call) {
        move(call, LW_WRITTEN, staged, cells, cudaMemcpyDeviceToHost);
        if (marks) move(call, LW_WRITTEN, staged_marks, marks, cudaMemcpyDeviceToHost);
    }
};

template <class T, int Rank, class... Coordinates>
inline void LW_cover(LW_Array<T, Rank> &array, int use, Coordinates... coordinates) {
    const long point[Rank] = {(long)coordinates...};
    const int uses[] = {LW_USED, use};
    for (int each : uses) {
        auto &box = array.boxes[each];
        for (int d = 0; d < Rank; d++) {
            box.low[d] = box.holds ? LW_min(box.low[d], point[d]) : point[d];
            box.high[d] = box.holds ? LW_max(box.high[d], point[d]) : point[d];
        }
        box.holds = true;
    }
}

// Neighbouring cells, by one instruction where they are aligned. A tile may hang over the array's ends.
template <class T, int Width>
__device__ inline void LW_load(T (&to)[Width], const T *__restrict__ cells, long at, long length) {
    struct alignas(sizeof(T) * Width) Packet { T cells[Width]; };
    if (at >= 0 && at + Width <= length && at % Width == 0) {
        Packet packet = *(const Packet *)(cells + at);
        for (int k = 0; k < Width; k++) to[k] = packet.cells[k];
    } else {
        for (int k = 0; k < Width; k++) to[k] = at + k >= 0 && at + k < length ? cells[at + k] : T();
    }
}

template <char Op, class T> LW_HELPER T LW_join(T a, T b) {
    if constexpr (Op == '+') return a + b;
    else if constexpr (Op == '*') return a * b;
    else if constexpr (Op == '&') return a & b;
    else if constexpr (Op == '|') return a | b;
    else return a ^ b;
}

// Without atomics, so that the order is the same in every run.
template <char Op, int Threads, class T> __device__ void LW_collect(T *parts, T value, int thread) {
    __shared__ T values[Threads];
    values[thread] = value;
    __syncthreads();
    for (int gap = 1; gap < Threads; gap *= 2) {
        if (thread % (2 * gap) == 0 && thread + gap < Threads)
            values[thread] = LW_join<Op>(values[thread], values[thread + gap]);
        __syncthreads();
    }
    long block = blockIdx.x + gridDim.x * (blockIdx.y + (long)gridDim.y * blockIdx.z);
    if (thread == 0) parts[block] = LW_join<Op>(parts[block], values[0]);
    __syncthreads();
}

template <char Op, class T> struct LW_Sum {
    long count;
    T *parts, *staged;

    LW_Sum(LW_Call &call, T start) : count(LW_resident(call)) {
        parts = call.on_device<T>(count), staged = call.on_host<T>(count);
        for (long k = 0; call.ok && k < count; k++) staged[k] = start;
        call.copy(parts, staged, count, cudaMemcpyHostToDevice);
    }
    ~LW_Sum() {
        if (parts) cudaFree(parts);
        free(staged);
    }
    void download(LW_Call &call) { call.copy(staged, parts, count, cudaMemcpyDeviceToHost); }
    T total() {
        T value = staged[0];
        for (long k = 1; k < count; k++) value = LW_join<Op>(value, staged[k]);
        return value;
    }
};

}  // namespace

// The classes through which random C++ kernels reach their arrays.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <span>
#include <vector>

#include "harness.h"

constexpr int BLOCK = 4;
enum { SHIFT = 1 };

namespace numerics {
inline double blend(double x, double y) { if (x > y) return x - y; return 0.5 * x + y; }
template <typename T> T least(T x, T y) { if (x < y) return x; return y; }
inline unsigned mix(unsigned x, const unsigned &y) { x ^= y >> 3; return x * 5u + y; }
}  // namespace numerics

template <typename T> struct View {
    T *first;
    std::size_t count;
    T &operator[](long k) const { return first[k]; }
    T *begin() const { return first; }
    T *end() const { return first + count; }
};

template <typename T, typename Cells> class Grid {
public:
    Grid(Cells cells, int ld) : cells_(cells), ld_(ld) {}
    T &operator()(int i) { return cells_[i]; }
    T &operator()(int i, int j) { return cells_[i * ld_ + j]; }
    T &operator()(int i, int j, int k) { return (*this)(i * ld_ + j, k); }

private:
    Cells cells_;
    int ld_;
};

// A vector owns its memory, so these work on a copy of the harness's and write it back.
template <typename T> struct Copy {
    T *home;
    std::vector<T> cells;
    Copy(void *data, std::size_t count) : home(static_cast<T *>(data)), cells(data ? count : 0) {
        for (std::size_t k = 0; k < cells.size(); k++) cells[k] = home[k];
    }
    ~Copy() {
        for (std::size_t k = 0; k < cells.size(); k++) home[k] = cells[k];
    }
};

template <typename T> struct CopyOfRows {
    T **home;
    std::vector<std::vector<T>> cells;
    CopyOfRows(void *data, std::size_t side) : home(static_cast<T **>(data)), cells(data ? side : 0) {
        for (std::size_t k = 0; k < cells.size(); k++) cells[k] = Copy<T>(home[k], side).cells;
    }
    ~CopyOfRows() {
        for (std::size_t k = 0; k < cells.size(); k++) std::copy_n(cells[k].data(), cells.size(), home[k]);
    }
};

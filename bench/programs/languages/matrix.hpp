#pragma once
#include <vector>

class Matrix {
public:
    Matrix(int rows, int cols) : rows_(rows), cols_(cols), data_(std::size_t(rows) * cols) {}
    int rows() const { return rows_; }
    int cols() const { return cols_; }
    double &operator()(int i, int j) { return data_[i * cols_ + j]; }
    double operator()(int i, int j) const { return data_[i * cols_ + j]; }

private:
    int rows_, cols_;
    std::vector<double> data_;
};

void multiply(const Matrix &a, const Matrix &b, Matrix &c);

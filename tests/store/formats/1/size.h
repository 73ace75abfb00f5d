#define N 2048

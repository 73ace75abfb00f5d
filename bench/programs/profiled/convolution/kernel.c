/* A convolution layer, whose filter size and stride are known only at run time. */
void layer(int filters, int channels, int side, int size, int stride, const float *in, const float *weight, float *out)
{
    int row = (side - 1) * stride + size;
    for (int f = 0; f < filters; f++)
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++) {
                float sum = 0;
                for (int c = 0; c < channels; c++)
                    for (int p = 0; p < size; p++)
                        for (int q = 0; q < size; q++)
                            sum += weight[((f * channels + c) * size + p) * size + q] *
                                   in[(c * row + y * stride + p) * row + x * stride + q];
                out[(f * side + y) * side + x] = sum;
            }
}

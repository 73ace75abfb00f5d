// Adds projectors to a complex wave function. Their coefficients are real if `parts` is 1, and complex if it is 2.
void project(int parts, int waves, int projectors, const double *form, const double *coefficient, double *wave)
{
    for (int l = 0; l < projectors; l++)
        for (int w = 0; w < waves; w++) {
            wave[2 * w] += form[l * waves + w] * coefficient[parts * l];
            if (parts == 2)
                wave[2 * w + 1] += form[l * waves + w] * coefficient[parts * l + 1];
        }
}

/* The probe as an object, for Fortran and for plain builds. */
#include "probe.h"

/* A pure procedure cannot keep a count, so the nests are numbered, and their visits are counted here. */
__attribute__((weak)) int loopwright_w(int nest, int id)
{
    static long visits[loopwright_regions][256];
    return loopwright_wanted(id, &visits[id][nest % 256]);
}

/* Two chains of operations, each of which waits for the one before. The first is ten times as long.
   Unrolling changes nothing. Fusing the loops hides the second chain in the first, which makes it 1.1 times as fast. */
#include <stdio.h>

#define STEP(v) v = v * v + 1;

int main(int argc, char **argv)
{
    unsigned long x = argc, y = argc + 1;
#pragma loopwright block=chains
    for (int i = 0; i < 250000; i++) {
        STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x)
    }
    for (int j = 0; j < 250000; j++) {
        STEP(y)
    }
#pragma loopwright endblock
    printf("%lu %lu\n", x, y);
    return 0;
}

/* Two chains of multiplications, each of which waits for the one before. The first is ten times as long.
   Unrolling changes nothing. Fusing the loops hides the second chain in the first, which makes it 1.1 times as fast. */
#include <stdio.h>

double up = 1.0000001, down = 0.9999999, ends[2];

static void chains(int n, double a, double b)
{
    double x = 1, y = 2;
#pragma loopwright block=chains
    for (int i = 0; i < n; i++)
        x = x * a * b * a * b * a * b * a * b * a * b;
    for (int j = 0; j < n; j++)
        y = y * a;
#pragma loopwright endblock
    ends[0] = x, ends[1] = y;
}

int main(void)
{
    chains(400000, up, down);
    printf("%a %a\n", ends[0], ends[1]);
    return 0;
}

int seen[KEYS] = {0}, filled = 0;
for (int i = 0; i < length; i++)
    seen[keys[i]]++;
for (int key = 0; key < KEYS; key++)
    while (seen[key]--)
        keys[filled++] = key;

for (int i = 1; i < length; i++) {
    unsigned char key = keys[i];
    int place = i;
    for (; place > 0 && keys[place - 1] > key; place--)
        keys[place] = keys[place - 1];
    keys[place] = key;
}

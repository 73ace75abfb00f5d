CFLAGS ?= -O3 -march=native

heat: heat.c
	$(CC) $(CFLAGS) heat.c -o $@

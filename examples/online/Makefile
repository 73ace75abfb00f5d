CFLAGS ?= -O3 -march=native -ffp-contract=off
LIBRARY ?= $(shell loopwright online library)

diffusion: diffusion.c
	$(CC) $(CFLAGS) -I"$(LIBRARY)" diffusion.c "$(LIBRARY)/loopwright_online.c" -o $@

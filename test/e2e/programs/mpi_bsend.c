/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * MPI_Bsend to every rank, from a buffer that is attached, detached, wiped and
 * freed in each round. A late read gives wrong data; built with
 * AddressSanitizer, any late copy to or from it is an error too.
 */

#include "checked.h"

enum {
    ROUNDS   = 4,
    MAX_SIZE = 1 << 20 /* Far into rendezvous */
};

static int rank, ranks;


static void exchange(size_t size, int round)
{
    int room      = ranks * ((int)size + MPI_BSEND_OVERHEAD);
    char *buffer  = allocate(room);
    char *message = allocate(size);

    MPI_Buffer_attach(buffer, room);
    pattern_fill(message, size, (round * ranks) + rank);
    for (int to = 0; to < ranks; ++to) {
        MPI_Bsend(message, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    }
    for (int from = 0; from < ranks; ++from) {
        MPI_Recv(message, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        pattern_check(message, size, (round * ranks) + from, "bsend");
    }
    free(message);

    MPI_Buffer_detach(&buffer, &room);
    explicit_bzero(buffer, room);
    free(buffer);
}

int main(int argc, char **argv)
{
    size_t total = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    for (int round = 0; round < ROUNDS; ++round) {
        for (size_t size = round; size <= MAX_SIZE; size = (5 * size) + 1) {
            exchange(size, round);
            total += size * ranks * (ranks - 1);
        }
    }

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("passed: bytes=%zu\n", total);
    }
    MPI_Finalize();
    return 0;
}

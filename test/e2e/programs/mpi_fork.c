/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Every rank forks and calls system() while messages of every protocol are in
 * flight. The children overwrite their copies of the buffers and call exit().
 */

#include "checked.h"

#include <sys/wait.h>

enum {
    ROUNDS   = 3,
    MESSAGES = 8,
    GROWTH   = 3 /* Bits; so the sizes are 1 B to 2 MiB */
};

static char *out[MESSAGES], *in[MESSAGES];


static int size_of(int message)
{
    return 1 << (GROWTH * message);
}

static void have_children(void)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        for (int i = 0; i < MESSAGES; ++i) {
            memset(out[i], 0, size_of(i));
            memset(in[i], 0, size_of(i));
        }
        exit(0);
    }

    /* NOLINTNEXTLINE(cert-env33-c): it is what the test is about */
    if ((child < 0) || (system("true") != 0) ||
        (waitpid(child, &status, 0) != child) || (status != 0)) {
        die("a child failed");
    }
}

static void exchange(int next, int previous, int round)
{
    MPI_Request requests[2 * MESSAGES];

    for (int i = 0; i < MESSAGES; ++i) {
        pattern_fill(out[i], size_of(i), round);
        MPI_Irecv(in[i], size_of(i), MPI_BYTE, previous, 0, MPI_COMM_WORLD,
                  &requests[i]);
        MPI_Isend(out[i], size_of(i), MPI_BYTE, next, 0, MPI_COMM_WORLD,
                  &requests[MESSAGES + i]);
    }
    have_children();
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; ++i) {
        pattern_check(in[i], size_of(i), round, "after fork");
    }
}

int main(int argc, char **argv)
{
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < MESSAGES; ++i) {
        out[i] = allocate(size_of(i));
        in[i]  = allocate(size_of(i));
    }

    for (int round = 0; round < ROUNDS; ++round) {
        exchange((rank + 1) % ranks, (rank + ranks - 1) % ranks, round);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("passed: bytes=%d\n", ROUNDS * ranks * size_of(MESSAGES - 1));
    }
    MPI_Finalize();
    return 0;
}

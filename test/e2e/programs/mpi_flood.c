/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * All ranks send eager messages to rank 0 while it sleeps. No rank's memory may
 * grow by more than a small part of what they have to send.
 */

#include "checked.h"

#include <sys/resource.h>

enum {
    SIZE       = 2048,
    MESSAGES   = 32768, /* From each rank: 64 MiB */
    MAX_GROWTH = 24 << 20,
    SLEEP      = 1 /* Seconds; enough to send it all, were there no limit */
};


static long peak_memory(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

static void check_growth(long before)
{
    long growth = peak_memory() - before;

    if (growth > MAX_GROWTH) {
        die("memory grew by %ld MiB", growth >> 20);
    }
}

static void sleep_and_receive(int ranks)
{
    int *next   = allocate(ranks * sizeof(*next));
    long before = peak_memory();
    char message[SIZE];
    MPI_Status status;

    sleep(SLEEP);
    check_growth(before);
    for (int i = 0; i < MESSAGES * (ranks - 1); ++i) {
        MPI_Recv(message, SIZE, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                 &status);
        pattern_check(message, SIZE, next[status.MPI_SOURCE]++, "flood");
    }
    free(next);
}

static void flood(void)
{
    long before = peak_memory();
    char message[SIZE];

    for (int i = 0; i < MESSAGES; ++i) {
        pattern_fill(message, SIZE, i);
        MPI_Send(message, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    check_growth(before);
}

int main(int argc, char **argv)
{
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        sleep_and_receive(ranks);
        printf("passed: bytes=%ld\n", (long)SIZE * MESSAGES * (ranks - 1));
    } else {
        flood();
    }
    sleepy_barrier();
    MPI_Finalize();
    return 0;
}

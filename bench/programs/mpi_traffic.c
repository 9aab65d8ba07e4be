/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Loads a torus's cables, and prints "NAME MBIT-PER-S Mbit/s BYTES" for the
 * payload of all ranks together.
 *
 * mpi_traffic NAME transfer|incast|alltoall|halo BYTES
 *
 * Every message has BYTES, and all are posted at once: from rank 0 to rank 1,
 * from all to rank 0, from all to all, or to the four neighbours in a square
 * periodic grid.
 */

#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The untimed first pass is this much shorter. It connects the ranks and opens
 * the congestion windows. */
#define WARM_UP_DIVISOR 8

static int rank, ranks;


static bool are_neighbors(int from, int to)
{
    int side    = (int)lround(sqrt(ranks));
    int across  = abs((from % side) - (to % side));
    int down    = abs((from / side) - (to / side));
    int between = across + down;

    return ((across == 0) || (down == 0)) &&
           ((between == 1) || (between == (side - 1)));
}

static bool sends(const char *pattern, int from, int to)
{
    if (strcmp(pattern, "transfer") == 0) {
        return (from == 0) && (to == 1);
    }
    if (strcmp(pattern, "halo") == 0) {
        return are_neighbors(from, to);
    }
    return (from != to) && ((to == 0) || (strcmp(pattern, "alltoall") == 0));
}

/* Returns the seconds until the slowest rank was done, and the bytes in all. */
static double run_pass(const char *pattern, int size, double *bytes_p)
{
    MPI_Request *requests = calloc(2 * (size_t)ranks, sizeof(MPI_Request));
    char *buffers         = malloc((size_t)size * ranks);
    int count             = 0;
    double seconds;

    if ((requests == NULL) || (buffers == NULL)) {
        fputs("out of memory\n", stderr);
        exit(1);
    }

    /* Our own slot holds what we send. Page faults come before the clock. */
    for (int from = 0; from < ranks; ++from) {
        if ((from == rank) || sends(pattern, from, rank)) {
            memset(buffers + ((size_t)from * size), 1, size);
        }
    }

    *bytes_p = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    seconds = MPI_Wtime();
    for (int step = 1; step < ranks; ++step) {
        int to = (rank + step) % ranks, from = (rank + ranks - step) % ranks;

        if (sends(pattern, from, rank)) {
            MPI_Irecv(buffers + ((size_t)from * size), size, MPI_BYTE, from, 0,
                      MPI_COMM_WORLD, &requests[count++]);
        }
        if (sends(pattern, rank, to)) {
            MPI_Isend(buffers + ((size_t)rank * size), size, MPI_BYTE, to, 0,
                      MPI_COMM_WORLD, &requests[count++]);
            *bytes_p += size;
        }
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    seconds = MPI_Wtime() - seconds;

    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, bytes_p, 1, MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    free(buffers);
    free(requests);
    return seconds;
}

int main(int argc, char **argv)
{
    long size = (argc == 4) ? strtol(argv[3], NULL, 10) : 0;
    double seconds, bytes;

    if ((size <= 0) || (size > (1L << 30))) {
        fputs("usage: mpi_traffic NAME transfer|incast|alltoall|halo BYTES\n",
              stderr);
        return 2;
    }

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    run_pass(argv[2], (int)size / WARM_UP_DIVISOR, &bytes);
    seconds = run_pass(argv[2], (int)size, &bytes);
    if (rank == 0) {
        printf("%s %g Mbit/s %.0f\n", argv[1], 8e-6 * bytes / seconds, bytes);
    }
    MPI_Finalize();
    return 0;
}

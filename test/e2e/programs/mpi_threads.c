/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * MPI_THREAD_MULTIPLE: several threads of each rank pass checked messages round
 * the ring at once, each under a tag of its own.
 */

#include "checked.h"

#include <pthread.h>

enum {
    THREADS  = 4,
    ROUNDS   = 5,
    MAX_SIZE = 1 << 19 /* Past the rendezvous threshold */
};

typedef struct {
    pthread_t thread;
    int tag;
    size_t sent;
} lane_t;

static int rank, ranks;


static void *run_lane(void *arg)
{
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    char *out = allocate(MAX_SIZE), *in = allocate(MAX_SIZE);
    lane_t *lane = arg;

    for (int round = 0; round < ROUNDS; ++round) {
        int seed = ((round * THREADS) + lane->tag) * ranks;

        for (int size = round; size <= MAX_SIZE; size = (7 * size) + 1) {
            pattern_fill(out, size, seed + rank);
            MPI_Sendrecv(out, size, MPI_BYTE, next, lane->tag, in, size,
                         MPI_BYTE, previous, lane->tag, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
            pattern_check(in, size, seed + previous, "thread");
            lane->sent += size;
        }
    }
    free(in);
    free(out);
    return NULL;
}

int main(int argc, char **argv)
{
    lane_t lanes[THREADS];
    size_t total = 0;
    int level;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (level != MPI_THREAD_MULTIPLE) {
        die("MPI_THREAD_MULTIPLE is not provided");
    }

    for (int i = 0; i < THREADS; ++i) {
        lanes[i] = (lane_t){.tag = i};
        if (pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) != 0) {
            die("cannot start a thread");
        }
    }
    for (int i = 0; i < THREADS; ++i) {
        pthread_join(lanes[i].thread, NULL);
        total += lanes[i].sent * ranks;
    }

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("passed: bytes=%zu\n", total);
    }
    MPI_Finalize();
    return 0;
}

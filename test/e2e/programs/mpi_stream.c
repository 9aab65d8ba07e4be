/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Streams checked messages from rank 0 to a peer (the last rank) for a time,
 * while a test cuts cables under it.
 *
 * mpi_stream [--seconds N] [--size BYTES] [--peer RANK]
 *
 * The peer prints "streaming" when the first message has arrived, and at the
 * end "stream: bytes=N mbit_per_s=N longest_stall_ms=N". A stall is the time
 * between two arrivals.
 */

#include "checked.h"

#include <getopt.h>

/* Enough messages in flight to keep six cables busy. */
enum {
    WINDOW = 16
};

enum {
    TAG_DATA,
    TAG_END
};

static size_t size    = 65536;
static size_t seconds = 5;
static int peer;


static void send_stream(char *buffers)
{
    double end = MPI_Wtime() + (double)seconds;
    MPI_Request requests[WINDOW];

    for (int slot = 0; slot < WINDOW; ++slot) {
        requests[slot] = MPI_REQUEST_NULL;
    }
    for (uint64_t sent = 0; MPI_Wtime() < end; ++sent) {
        size_t slot = sent % WINDOW;

        MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
        pattern_fill(buffers + (slot * size), size, sent);
        MPI_Isend(buffers + (slot * size), (int)size, MPI_BYTE, peer, TAG_DATA,
                  MPI_COMM_WORLD, &requests[slot]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);

    /* One for each receive that the peer has posted. */
    for (int slot = 0; slot < WINDOW; ++slot) {
        MPI_Send(NULL, 0, MPI_BYTE, peer, TAG_END, MPI_COMM_WORLD);
    }
}

static void post_receive(char *buffers, size_t slot, MPI_Request *requests)
{
    MPI_Irecv(buffers + (slot * size), (int)size, MPI_BYTE, 0, MPI_ANY_TAG,
              MPI_COMM_WORLD, &requests[slot]);
}

static void receive_stream(char *buffers)
{
    double first = 0, last = 0, stall = 0;
    MPI_Request requests[WINDOW];
    MPI_Status status;
    uint64_t count;

    for (size_t slot = 0; slot < WINDOW; ++slot) {
        post_receive(buffers, slot, requests);
    }
    for (count = 0;; ++count) {
        size_t slot = count % WINDOW;
        double now;

        MPI_Wait(&requests[slot], &status);
        now = MPI_Wtime();
        if (count == 0) {
            first = last = now;
            puts("streaming");
            fflush(stdout);
        }
        stall = (now - last > stall) ? now - last : stall;
        last  = now;
        if (status.MPI_TAG == TAG_END) {
            break;
        }
        pattern_check(buffers + (slot * size), size, count, "stream");
        post_receive(buffers, slot, requests);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    printf("stream: bytes=%zu mbit_per_s=%.0f longest_stall_ms=%.0f\n",
           count * size, 8e-6 * (double)(count * size) / (last - first),
           1e3 * stall);
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
            {"seconds", required_argument, NULL, 't'},
            {"size", required_argument, NULL, 's'},
            {"peer", required_argument, NULL, 'p'},
            {NULL, 0, NULL, 0},
    };
    int option;

    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (option == 't') {
            seconds = parse_number(optarg);
        } else if (option == 's') {
            size = parse_number(optarg);
        } else if (option == 'p') {
            peer = (int)parse_number(optarg);
        } else {
            die("usage: mpi_stream [--seconds N] [--size BYTES] [--peer RANK]");
        }
    }
}

int main(int argc, char **argv)
{
    int rank, ranks;
    char *buffers;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    peer = ranks - 1;
    parse_options(argc, argv);
    if ((peer == 0) || (peer >= ranks)) {
        die("rank %d cannot be the peer of rank 0", peer);
    }

    buffers = allocate(WINDOW * size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        send_stream(buffers);
    } else if (rank == peer) {
        receive_stream(buffers);
    }
    sleepy_barrier();
    free(buffers);
    MPI_Finalize();
    return 0;
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Sends every size in some ranges from rank 0 to the last rank, with MPI_Send:
 * once from contiguous memory, and once through a datatype that must be packed.
 *
 * mpi_sizes FIRST LAST [FIRST LAST]...
 */

#include "checked.h"

static int rank, peer;


/* The same bytes with a hole in the middle, which UCX sees as generic. */
static MPI_Datatype split_type(int size)
{
    int lengths[] = {size / 2, size - (size / 2)};
    int offsets[] = {0, (size / 2) + 1};
    MPI_Datatype type;

    MPI_Type_indexed(2, lengths, offsets, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void send_both_ways(char *buffer, int size)
{
    MPI_Datatype type = split_type(size);

    pattern_fill(buffer, size, 0);
    MPI_Send(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);

    pattern_fill(buffer, size, 1);
    memmove(buffer + (size / 2) + 1, buffer + (size / 2), size - (size / 2));
    MPI_Send(buffer, 1, type, peer, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
}

static void receive_both_ways(char *buffer, int size)
{
    MPI_Status status;
    int length;

    for (int packed = 0; packed <= 1; ++packed) {
        MPI_Recv(buffer, size + 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &length);
        if (length != size) {
            die("received %d bytes of %d", length, size);
        }
        pattern_check(buffer, size, packed, packed ? "packed" : "contiguous");
    }
}

int main(int argc, char **argv)
{
    size_t total = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &peer);
    if ((--peer == 0) || (argc < 3) || (argc % 2 == 0)) {
        die("usage, on two ranks or more: mpi_sizes FIRST LAST...");
    }

    for (int i = 1; i < argc; i += 2) {
        size_t last  = parse_number(argv[i + 1]);
        char *buffer = allocate(last);

        for (size_t size = parse_number(argv[i]); size <= last; ++size) {
            if (rank == 0) {
                send_both_ways(buffer, (int)size);
            } else if (rank == peer) {
                receive_both_ways(buffer, (int)size);
            }
            total += 2 * size;
        }
        free(buffer);
    }

    sleepy_barrier();
    if (rank == peer) {
        printf("passed: bytes=%zu\n", total);
    }
    MPI_Finalize();
    return 0;
}

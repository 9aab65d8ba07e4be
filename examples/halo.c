/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A halo exchange on a periodic 3-D grid, the traffic that a torus is built
 * for: each rank swaps the six faces of its block with its six neighbours.
 * Every value that arrives is checked.
 *
 *     mpicc -o halo halo.c
 *     torusctl run --emulate 2x2x2 -- mpirun -np 8 --oversubscribe ./halo
 */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DIMS  = 3,
    FACES = 2 * DIMS,
    CELLS = 64 * 64, /* In one face */
    STEPS = 20
};

static double sent[FACES][CELLS], received[FACES][CELLS];


static double cell_value(int rank, int step, int face, int cell)
{
    return (((((double)rank * STEPS) + step) * FACES + face) * CELLS) + cell;
}

/* What leaves by one face enters the neighbour by the opposite one, face ^ 1.
 * Returns the number of wrong values. */
static long exchange(MPI_Comm grid, int rank, const int *neighbors, int step)
{
    MPI_Request requests[2 * FACES];
    long wrong = 0;

    for (int face = 0; face < FACES; ++face) {
        for (int cell = 0; cell < CELLS; ++cell) {
            sent[face][cell] = cell_value(rank, step, face, cell);
        }
        MPI_Irecv(received[face], CELLS, MPI_DOUBLE, neighbors[face], face ^ 1,
                  grid, &requests[face]);
        MPI_Isend(sent[face], CELLS, MPI_DOUBLE, neighbors[face], face, grid,
                  &requests[FACES + face]);
    }
    MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);

    for (int face = 0; face < FACES; ++face) {
        for (int cell = 0; cell < CELLS; ++cell) {
            wrong += received[face][cell] !=
                     cell_value(neighbors[face], step, face ^ 1, cell);
        }
    }
    return wrong;
}

int main(int argc, char **argv)
{
    const int periodic[DIMS] = {1, 1, 1};
    int sides[DIMS]          = {0};
    int neighbors[FACES], rank, ranks;
    long wrong = 0;
    MPI_Comm grid;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, DIMS, sides);

    /* MPI's last coordinate runs fastest, and a torus's first: turn the sides
     * round, so that neighbours in the grid are neighbours on the torus. */
    MPI_Cart_create(MPI_COMM_WORLD, DIMS,
                    (const int[]){sides[2], sides[1], sides[0]}, periodic, 0,
                    &grid);
    MPI_Comm_rank(grid, &rank);
    for (int face = 0; face < FACES; face += 2) {
        MPI_Cart_shift(grid, face / 2, 1, &neighbors[face],
                       &neighbors[face + 1]);
    }

    for (int step = 0; step < STEPS; ++step) {
        wrong += exchange(grid, rank, neighbors, step);
    }

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, grid);
    if (rank == 0) {
        printf("halo: %dx%dx%d ranks, %d steps, %ld values checked, %ld wrong\n",
               sides[0], sides[1], sides[2], STEPS,
               (long)ranks * STEPS * FACES * CELLS, wrong);
    }
    MPI_Comm_free(&grid);
    MPI_Finalize();
    return (wrong == 0) ? EXIT_SUCCESS : EXIT_FAILURE;
}

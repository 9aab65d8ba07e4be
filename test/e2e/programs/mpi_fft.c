/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A 64x64x64 Fourier transform in slabs, checked against a known spectrum. The
 * number of ranks must divide 64.
 */

#include "checked.h"

#include <complex.h>
#include <math.h>

/* Far above rounding, and far below the effect of one misplaced value. */
#define TOLERANCE 1e-9

enum {
    SIDE  = 64,
    PLANE = SIDE * SIDE
};

typedef double complex cell_t;

/* The input is the sum of these plane waves. */
static const struct {
    int x, y, z;
    double amplitude;
} waves[] = {{1, 2, 3, 1.0},
             {63, 17, 40, 2.0},
             {30, 63, 21, 3.0},
             {45, 33, 62, 4.0}};

#define WAVES (sizeof(waves) / sizeof(waves[0]))

static cell_t roots[SIDE];
static int rank, ranks, depth;


static void fft(cell_t *out, const cell_t *in, size_t length, size_t stride)
{
    size_t half = length / 2;

    if (length == 1) {
        *out = *in;
        return;
    }

    fft(out, in, half, 2 * stride);
    fft(out + half, in + stride, half, 2 * stride);
    for (size_t k = 0; k < half; ++k) {
        cell_t odd = conj(roots[k * (SIDE / length)]) * out[half + k];

        out[half + k] = out[k] - odd;
        out[k] += odd;
    }
}

/* Transforms every line of the slab whose cells are so far apart. */
static void transform(cell_t *slab, int stride)
{
    cell_t line[SIDE];

    for (int first = 0; first < depth * PLANE; ++first) {
        if ((first / stride) % SIDE == 0) {
            fft(line, slab + first, SIDE, stride);
            for (int k = 0; k < SIDE; ++k) {
                slab[first + (k * stride)] = line[k];
            }
        }
    }
}

/* From [own z][y][x] to [own y][z][x], with MPI doing the gathering. */
static void transpose(cell_t *to, const cell_t *from)
{
    const MPI_Aint row = SIDE * sizeof(cell_t);
    MPI_Datatype column, block, sent, received;

    MPI_Type_vector(depth, depth * SIDE, PLANE, MPI_C_DOUBLE_COMPLEX, &block);
    MPI_Type_create_resized(block, 0, depth * row, &sent);
    MPI_Type_vector(depth, SIDE, PLANE, MPI_C_DOUBLE_COMPLEX, &column);
    MPI_Type_create_resized(column, 0, row, &received);
    MPI_Type_commit(&sent);
    MPI_Type_commit(&received);
    MPI_Alltoall(from, 1, sent, to, depth, received, MPI_COMM_WORLD);
    MPI_Type_free(&received);
    MPI_Type_free(&column);
    MPI_Type_free(&sent);
    MPI_Type_free(&block);
}

static void fill(cell_t *slab)
{
    for (int i = 0; i < depth * PLANE; ++i) {
        int x = i % SIDE, y = (i / SIDE) % SIDE;
        int z = (rank * depth) + (i / PLANE);

        for (size_t w = 0; w < WAVES; ++w) {
            int phase = (waves[w].x * x) + (waves[w].y * y) + (waves[w].z * z);

            slab[i] += waves[w].amplitude * roots[phase % SIDE];
        }
    }
}

static void verify(const cell_t *spectrum)
{
    for (int i = 0; i < depth * PLANE; ++i) {
        int x = i % SIDE, z = (i / SIDE) % SIDE;
        int y        = (rank * depth) + (i / PLANE);
        cell_t error = spectrum[i] / (SIDE * PLANE);

        for (size_t w = 0; w < WAVES; ++w) {
            if ((waves[w].x == x) && (waves[w].y == y) && (waves[w].z == z)) {
                error -= waves[w].amplitude;
            }
        }
        if (!(cabs(error) < TOLERANCE)) {
            die("the spectrum at %d,%d,%d is off by %g", x, y, z, cabs(error));
        }
    }
}

int main(int argc, char **argv)
{
    cell_t *slab, *spectrum;
    size_t bytes;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (SIDE % ranks != 0) {
        die("%d ranks do not divide %d", ranks, SIDE);
    }
    for (int k = 0; k < SIDE; ++k) {
        roots[k] = cexp(2 * M_PI * I * k / SIDE);
    }

    depth    = SIDE / ranks;
    bytes    = sizeof(cell_t) * depth * PLANE;
    slab     = allocate(bytes);
    spectrum = allocate(bytes);
    fill(slab);
    transform(slab, 1);
    transform(slab, SIDE);
    transpose(spectrum, slab);
    transform(spectrum, SIDE);
    verify(spectrum);

    /* Stray bytes of an earlier message would show here, as truncation */
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("passed: bytes=%zu\n", bytes * (ranks - 1));
    }
    free(spectrum);
    free(slab);
    MPI_Finalize();
    return 0;
}

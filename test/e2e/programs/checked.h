/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_CHECKED_H_
#define TORUS_TEST_CHECKED_H_

/* What the data-checked MPI programs share. */

#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noreturn, format(printf, 1, 2))) static inline void
die(const char *format, ...)
{
    char text[256];
    va_list ap;
    int rank;

    va_start(ap, format);
    vsnprintf(text, sizeof(text), format, ap);
    va_end(ap);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr, "rank %d: %s\n", rank, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static inline void *allocate(size_t size)
{
    void *buffer = calloc(1, size + 1);

    if (buffer == NULL) {
        die("cannot allocate %zu bytes", size);
    }
    return buffer;
}

/* "4096", "64K" or "1M" */
static inline size_t parse_number(const char *text)
{
    char *unit;
    size_t number = strtoul(text, &unit, 10);
    int shift     = (*unit == 'K') ? 10 : (*unit == 'M') ? 20 : 0;

    if ((unit == text) || (unit[shift > 0] != '\0') ||
        (number > ((1ul << 30) >> shift))) {
        die("'%s' is not a number up to 1024M", text);
    }
    return number << shift;
}

/* Differs between any two messages and any two places in one, so that stale,
 * shifted and misdelivered bytes all show. */
static inline uint64_t pattern_word(uint64_t seed, size_t size, size_t offset)
{
    uint64_t word = ((seed << 32) + size + 1) * 0x9e3779b97f4a7c15ull;

    word = (word + offset) * 0xbf58476d1ce4e5b9ull;
    return word ^ (word >> 32);
}

static inline void pattern_fill(char *buffer, size_t size, uint64_t seed)
{
    size_t offset;
    uint64_t word;

    for (offset = 0; offset + sizeof(word) <= size; offset += sizeof(word)) {
        word = pattern_word(seed, size, offset);
        memcpy(buffer + offset, &word, sizeof(word));
    }
    word = pattern_word(seed, size, offset);
    memcpy(buffer + offset, &word, size - offset);
}

static inline void pattern_check(const char *buffer, size_t size, uint64_t seed,
                                 const char *what)
{
    size_t offset;
    uint64_t word;

    for (offset = 0; offset + sizeof(word) <= size; offset += sizeof(word)) {
        word = pattern_word(seed, size, offset);
        if (memcmp(buffer + offset, &word, sizeof(word)) != 0) {
            die("%s: wrong data at byte %zu of %zu", what, offset, size);
        }
    }
    word = pattern_word(seed, size, offset);
    if (memcmp(buffer + offset, &word, size - offset) != 0) {
        die("%s: wrong data at the end of %zu bytes", what, size);
    }
}

/* A barrier in which ranks with nothing to do leave the cores to the others. */
static inline void sleepy_barrier(void)
{
    MPI_Request request;
    int done;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done) {
        usleep(2000);
    }
}

#endif

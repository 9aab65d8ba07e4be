/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FUZZ_H_
#define TORUS_FUZZ_H_

/* What all targets share: libFuzzer's input, read from the front. */

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>


typedef struct {
    const uint8_t *data;
    size_t left;
} fuzz_input_t;


int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void fuzz_require(bool condition, const char *promise)
{
    if (!condition) {
        fprintf(stderr, "broken promise: %s\n", promise);
        abort();
    }
}

/* Zeros follow the end of the input. */
static inline void fuzz_read(fuzz_input_t *input, void *buffer, size_t length)
{
    size_t part = (length < input->left) ? length : input->left;

    memset(buffer, 0, length);
    memcpy(buffer, input->data, part);
    input->data += part;
    input->left -= part;
}

static inline uint8_t fuzz_byte(fuzz_input_t *input)
{
    uint8_t byte;

    fuzz_read(input, &byte, sizeof(byte));
    return byte;
}

/* Any number, but most often a small one of either sign, so that adding it to
 * a right value gives one that is right or nearly so. */
static inline uint64_t fuzz_slip(fuzz_input_t *input)
{
    uint8_t choice = fuzz_byte(input);
    uint64_t value = 0;

    if (choice < 128) {
        return 0;
    }

    fuzz_read(input, &value, 1 + (choice % sizeof(value)));
    return (choice < 192) ? value : -value;
}

/* Below 2^bits, with every order of magnitude as likely. */
static inline size_t fuzz_size(fuzz_input_t *input, unsigned bits)
{
    unsigned shift = fuzz_byte(input) % (bits + 1);
    uint16_t fraction;

    fuzz_read(input, &fraction, sizeof(fraction));
    return ((size_t)fraction << shift) >> 16;
}

/* Spoils some bytes of a structure that was right. */
static inline void fuzz_spoil(fuzz_input_t *input, void *object, size_t length)
{
    uint8_t place;

    while (((place = fuzz_byte(input)) >= 128) && (length > 0)) {
        ((uint8_t *)object)[(place - 128) % length] = fuzz_byte(input);
    }
}

#endif

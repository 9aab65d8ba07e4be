/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SECTIONS_H_
#define TORUS_SECTIONS_H_

/*
 * The fabric file's syntax: its sections and keys as text, with their lines.
 * fabric_file.c gives them meaning once all are read, so any order will do.
 */

#include "fabric_file.h"

enum {
    TORUS_KEY_DIMS,
    TORUS_KEY_WRAP,
    TORUS_KEY_NETWORK,
    TORUS_KEY_PORTS, /* Both kinds of section take this one */
    TORUS_KEY_AT,
    TORUS_KEY_COUNT
};


typedef struct {
    char *text; /* NULL if not given */
    unsigned line;
} torus_value_t;


typedef struct {
    torus_node_name_t name; /* In lower case; empty for [fabric] */
    unsigned line;
    torus_value_t values[TORUS_KEY_COUNT];
} torus_section_t;


typedef struct {
    torus_section_t fabric;
    torus_section_t *nodes;
    unsigned count;
} torus_sections_t;


/* The sections need cleaning up even when this fails. */
bool torus_sections_read(torus_sections_t *sections, FILE *stream,
                         torus_fabric_error_t *error);

void torus_sections_cleanup(torus_sections_t *sections);

/* Fills the error, and returns false. */
bool torus_fabric_fail(torus_fabric_error_t *error, unsigned line,
                       const char *format, ...)
        __attribute__((format(printf, 3, 4)));

#endif

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_SHAPE_H_
#define TORUS_SHAPE_H_

/*
 * The shape of a torus. Nodes are numbered from 0 with x running fastest.
 * Port 2d leads toward +d and port 2d + 1 toward -d.
 */

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_MAX_DIMS  3
#define TORUS_MAX_PORTS (2 * TORUS_MAX_DIMS)
#define TORUS_MAX_NODES 32768

/* Holds any shape or coordinate as text. */
#define TORUS_SHAPE_TEXT_MAX 32


typedef struct {
    unsigned ndims;
    unsigned side[TORUS_MAX_DIMS];
    bool wrap[TORUS_MAX_DIMS]; /* A ring, or else a line */
} torus_shape_t;


/* The parsers return NULL, or a constant sentence that says what is wrong. */

/* "4x3"; every dimension is a ring. */
const char *torus_shape_parse(const char *text, torus_shape_t *shape);

/* The same for an application's grid, where a side may be 1. */
const char *torus_shape_parse_grid(const char *text, torus_shape_t *shape);

/* "no,yes": one word for each dimension. */
const char *torus_shape_parse_wrap(const char *text, torus_shape_t *shape);

/* "1,2" */
const char *torus_shape_parse_node(const torus_shape_t *shape, const char *text,
                                   unsigned *node_p);

/* These three return text. */
char *torus_shape_format(const torus_shape_t *shape,
                         char text[TORUS_SHAPE_TEXT_MAX]);

char *torus_shape_format_wrap(const torus_shape_t *shape,
                              char text[TORUS_SHAPE_TEXT_MAX]);

char *torus_shape_format_node(const torus_shape_t *shape, unsigned node,
                              char text[TORUS_SHAPE_TEXT_MAX]);

/* "+x", "-x", "+y" and so on. */
const char *torus_port_name(unsigned port);

unsigned torus_shape_nodes(const torus_shape_t *shape);

void torus_shape_coords(const torus_shape_t *shape, unsigned node,
                        unsigned coords[TORUS_MAX_DIMS]);

unsigned torus_shape_node(const torus_shape_t *shape,
                          const unsigned coords[TORUS_MAX_DIMS]);

/* The node at the other end of a port's cable, which enters it by port ^ 1;
 * -1 at the end of a line. */
int torus_shape_neighbor(const torus_shape_t *shape, unsigned node,
                         unsigned port);

#ifdef __cplusplus
}
#endif

#endif

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "shape.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define TORUS_SHAPE_BLANKS " \t"


static const char *torus_shape_skip_blanks(const char *text)
{
    return text + strspn(text, TORUS_SHAPE_BLANKS);
}

/* Reads up to TORUS_MAX_DIMS numbers; returns how many, or 0 for other text. */
static unsigned torus_shape_parse_numbers(const char *text, char separator,
                                          unsigned long numbers[TORUS_MAX_DIMS])
{
    unsigned count;
    char *end;

    for (count = 0; count < TORUS_MAX_DIMS; ++count) {
        text = torus_shape_skip_blanks(text);
        if (!isdigit((unsigned char)*text)) {
            return 0;
        }

        numbers[count] = strtoul(text, &end, 10);
        text           = torus_shape_skip_blanks(end);
        if (*text == '\0') {
            return count + 1;
        } else if (tolower((unsigned char)*text++) != separator) {
            return 0;
        }
    }

    return 0;
}

static const char *torus_shape_parse_sides(const char *text, bool is_grid,
                                           torus_shape_t *shape)
{
    unsigned long sides[TORUS_MAX_DIMS];
    torus_shape_t parsed = {0};
    unsigned long nodes  = 1;
    unsigned dim;

    parsed.ndims = torus_shape_parse_numbers(text, 'x', sides);
    if (parsed.ndims == 0) {
        return "a shape is one to three sides, such as 4, 4x3 or 2x2x2";
    }

    for (dim = 0; dim < parsed.ndims; ++dim) {
        if (sides[dim] < (is_grid ? 1 : 2)) {
            return is_grid ? "no side may be 0"
                           : "every side must be at least 2";
        } else if (sides[dim] > (TORUS_MAX_NODES / nodes)) {
            return is_grid ? "a grid has at most 32768 ranks"
                           : "a torus has at most 32768 nodes";
        }

        nodes *= sides[dim];
        parsed.side[dim] = sides[dim];
        parsed.wrap[dim] = true;
    }

    *shape = parsed;
    return NULL;
}

const char *torus_shape_parse(const char *text, torus_shape_t *shape)
{
    return torus_shape_parse_sides(text, false, shape);
}

const char *torus_shape_parse_grid(const char *text, torus_shape_t *shape)
{
    return torus_shape_parse_sides(text, true, shape);
}

/* Returns the text after a yes or a no, or NULL for any other word. */
static const char *torus_shape_parse_bool(const char *text, bool *value_p)
{
    static const char *const words[] = {"no",  "yes", "false", "true",
                                        "off", "on",  "0",     "1"};
    size_t length                    = strcspn(text, "," TORUS_SHAPE_BLANKS);
    unsigned i;

    for (i = 0; i < (sizeof(words) / sizeof(*words)); ++i) {
        if ((strlen(words[i]) == length) &&
            !strncasecmp(text, words[i], length)) {
            *value_p = i % 2;
            return torus_shape_skip_blanks(text + length);
        }
    }

    return NULL;
}

const char *torus_shape_parse_wrap(const char *text, torus_shape_t *shape)
{
    torus_shape_t parsed = *shape;
    unsigned dim;

    for (dim = 0; dim < shape->ndims; ++dim) {
        text = torus_shape_parse_bool(torus_shape_skip_blanks(text),
                                      &parsed.wrap[dim]);
        if ((text == NULL) ||
            (*text++ != (((dim + 1) < shape->ndims) ? ',' : '\0'))) {
            return "wrap takes one yes or no for each dimension, with commas between";
        }
    }

    *shape = parsed;
    return NULL;
}

const char *torus_shape_parse_node(const torus_shape_t *shape, const char *text,
                                   unsigned *node_p)
{
    unsigned coords[TORUS_MAX_DIMS] = {0};
    unsigned long numbers[TORUS_MAX_DIMS];
    unsigned dim;

    if (torus_shape_parse_numbers(text, ',', numbers) != shape->ndims) {
        return "a coordinate is one number for each dimension, with commas between";
    }

    for (dim = 0; dim < shape->ndims; ++dim) {
        if (numbers[dim] >= shape->side[dim]) {
            return "the coordinate is outside the shape (they count from 0)";
        }

        coords[dim] = numbers[dim];
    }

    *node_p = torus_shape_node(shape, coords);
    return NULL;
}

static char *torus_shape_join(const unsigned *numbers, unsigned count,
                              const char *separator,
                              char text[TORUS_SHAPE_TEXT_MAX])
{
    size_t length = 0;
    unsigned i;

    text[0] = '\0';
    for (i = 0; (i < count) && (length < TORUS_SHAPE_TEXT_MAX); ++i) {
        length += snprintf(text + length, TORUS_SHAPE_TEXT_MAX - length, "%s%u",
                           (i == 0) ? "" : separator, numbers[i]);
    }

    return text;
}

char *torus_shape_format(const torus_shape_t *shape,
                         char text[TORUS_SHAPE_TEXT_MAX])
{
    return torus_shape_join(shape->side, shape->ndims, "x", text);
}

char *torus_shape_format_wrap(const torus_shape_t *shape,
                              char text[TORUS_SHAPE_TEXT_MAX])
{
    char *end = text;
    unsigned dim;

    for (dim = 0; dim < shape->ndims; ++dim) {
        end = stpcpy(stpcpy(end, (dim > 0) ? "," : ""),
                     shape->wrap[dim] ? "yes" : "no");
    }

    return text;
}

char *torus_shape_format_node(const torus_shape_t *shape, unsigned node,
                              char text[TORUS_SHAPE_TEXT_MAX])
{
    unsigned coords[TORUS_MAX_DIMS];

    torus_shape_coords(shape, node, coords);
    return torus_shape_join(coords, shape->ndims, ",", text);
}

const char *torus_port_name(unsigned port)
{
    static const char *const names[] = {"+x", "-x", "+y", "-y", "+z", "-z"};

    return (port < TORUS_MAX_PORTS) ? names[port] : "?";
}

unsigned torus_shape_nodes(const torus_shape_t *shape)
{
    unsigned nodes = 1;
    unsigned dim;

    for (dim = 0; dim < shape->ndims; ++dim) {
        nodes *= shape->side[dim];
    }

    return nodes;
}

void torus_shape_coords(const torus_shape_t *shape, unsigned node,
                        unsigned coords[TORUS_MAX_DIMS])
{
    unsigned dim;

    memset(coords, 0, TORUS_MAX_DIMS * sizeof(*coords));
    for (dim = 0; dim < shape->ndims; ++dim) {
        coords[dim] = node % shape->side[dim];
        node /= shape->side[dim];
    }
}

unsigned torus_shape_node(const torus_shape_t *shape,
                          const unsigned coords[TORUS_MAX_DIMS])
{
    unsigned node = 0;
    unsigned dim;

    for (dim = shape->ndims; dim-- > 0;) {
        node = (node * shape->side[dim]) + coords[dim];
    }

    return node;
}

int torus_shape_neighbor(const torus_shape_t *shape, unsigned node,
                         unsigned port)
{
    unsigned dim = port / 2;
    unsigned coords[TORUS_MAX_DIMS];
    unsigned last;

    if (dim >= shape->ndims) {
        return -1;
    }

    torus_shape_coords(shape, node, coords);
    last = shape->side[dim] - 1;
    if (!shape->wrap[dim] && (coords[dim] == ((port % 2) ? 0 : last))) {
        return -1;
    }

    coords[dim] = (coords[dim] + ((port % 2) ? last : 1)) % shape->side[dim];
    return (int)torus_shape_node(shape, coords);
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * A sample as SVG. Each node draws its own half of each cable, so both
 * directions show. A ring is a circle. Other shapes are grids, one for each z,
 * where a cable that wraps round or changes z is two stubs that end in a dot:
 * whole lines for those would hide the rest.
 */

#include "sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Past this a picture says nothing. */
#define TORUSCTL_PICTURE_MAX_NODES 1024

/* A longer list would outgrow the picture, where all are marked. */
#define TORUSCTL_PICTURE_MAX_FAULTS 8

#define TORUSCTL_PICTURE_FAULT "#d7191c"

/* Pixels */
enum {
    TORUSCTL_PICTURE_MARGIN    = 24,
    TORUSCTL_PICTURE_LINE      = 20, /* Of text */
    TORUSCTL_PICTURE_TOP       = 48,
    TORUSCTL_PICTURE_MIN_WIDTH = 470,
    TORUSCTL_PICTURE_PITCH_X   = 112, /* From node to node */
    TORUSCTL_PICTURE_PITCH_Y   = 84,
    TORUSCTL_PICTURE_BOX_X     = 58,
    TORUSCTL_PICTURE_BOX_Y     = 28,
    TORUSCTL_PICTURE_SWATCH    = 30,
    TORUSCTL_PICTURE_LABEL_MAX = 8 /* Characters in a box */
};


typedef struct {
    double x, y;
} torusctl_point_t;


typedef struct {
    FILE *stream;
    const json_t *sample;
    const char *key;
    torus_shape_t shape;
    const json_t *ports[TORUSCTL_PICTURE_MAX_NODES][TORUS_MAX_PORTS];
    double most; /* The load of the busiest port */
    unsigned faults;
    double radius; /* Of a ring; 0 for a grid */
    unsigned columns;
    torusctl_point_t layer; /* The size of one z's grid */
    torusctl_point_t size;  /* Of all of them */
    double left;
} torusctl_picture_t;


/* Light to dark, so that it also reads in grey; red is kept for faults. */
static const char *const torusctl_picture_colors[] = {"#c7e9b4", "#7fcdbb",
                                                      "#41b6c4", "#1d91c0",
                                                      "#225ea8", "#0c2c84"};


static void torusctl_picture_escape(FILE *stream, const char *text)
{
    for (; *text != '\0'; ++text) {
        if (strchr("<>&", *text) != NULL) {
            fprintf(stream, "&#%d;", *text);
        } else {
            fputc(*text, stream);
        }
    }
}

static void torusctl_picture_text(const torusctl_picture_t *picture, double x,
                                  double y, const char *style, const char *text)
{
    fprintf(picture->stream, "<text x=\"%.0f\" y=\"%.0f\" %s>", x, y, style);
    torusctl_picture_escape(picture->stream, text);
    fputs("</text>\n", picture->stream);
}

static torusctl_text_t
torusctl_picture_amount(const torusctl_picture_t *picture, double load)
{
    return strstr(picture->key, "rate") ? torusctl_rate_text(load)
                                        : torusctl_bytes_text(load);
}

static bool torusctl_picture_is_faulty(const json_t *port)
{
    return (port != NULL) && !torusctl_json_is(port, "state", "up");
}

/* The report of a faulty end of the cable, or NULL. */
static const json_t *torusctl_picture_fault(const torusctl_picture_t *picture,
                                            unsigned node, unsigned port)
{
    int next           = torus_shape_neighbor(&picture->shape, node, port);
    const json_t *near = picture->ports[node][port];
    const json_t *far  = (next >= 0) ? picture->ports[next][port ^ 1] : NULL;

    return torusctl_picture_is_faulty(near)  ? near
           : torusctl_picture_is_faulty(far) ? far
                                             : NULL;
}

static void torusctl_picture_index(torusctl_picture_t *picture)
{
    const json_t *entry;
    unsigned node, port, end;

    torusctl_json_for_each(entry, json_object_get(picture->sample, "ports")) {
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            if (torusctl_json_is(entry, "port", torus_port_name(port)) &&
                !torus_shape_parse_node(&picture->shape,
                                        torusctl_json_text(entry, "at"),
                                        &node)) {
                picture->ports[node][port] = entry;
            }
        }

        picture->most = MAX(picture->most,
                            torusctl_json_number(entry, picture->key));
    }

    for (end = 0; end < (torus_shape_nodes(&picture->shape) * TORUS_MAX_PORTS);
         end += 2) {
        picture->faults += torusctl_picture_fault(picture,
                                                  end / TORUS_MAX_PORTS,
                                                  end % TORUS_MAX_PORTS) !=
                           NULL;
    }
}

static void torusctl_picture_lay_out(torusctl_picture_t *picture)
{
    const torus_shape_t *shape = &picture->shape;
    unsigned layers            = MAX(shape->side[2], 1);
    double gap                 = (layers > 1) ? (2 * TORUSCTL_PICTURE_LINE) : 0;
    unsigned rows;

    if ((shape->ndims == 1) && shape->wrap[0]) {
        picture->radius = MAX(shape->side[0], 5) * TORUSCTL_PICTURE_PITCH_X /
                          (2 * M_PI);
        picture->size.x = 2 * (picture->radius + TORUSCTL_PICTURE_BOX_X);
        picture->size.y = 2 * (picture->radius + TORUSCTL_PICTURE_BOX_Y);
    } else {
        picture->columns = (layers < 4) ? layers : (unsigned)ceil(sqrt(layers));
        rows             = howmany(layers, picture->columns);
        picture->layer.x = (shape->side[0] * TORUSCTL_PICTURE_PITCH_X) + gap;
        picture->layer.y = (MAX(shape->side[1], 1) * TORUSCTL_PICTURE_PITCH_Y) +
                           gap;
        picture->size.x = picture->layer.x * picture->columns;
        picture->size.y = picture->layer.y * rows;
    }

    picture->left = TORUSCTL_PICTURE_MARGIN +
                    (MAX(TORUSCTL_PICTURE_MIN_WIDTH - picture->size.x, 0) / 2);
}

/* On a ring, "step" moves part of the way to a neighbour. */
static torusctl_point_t
torusctl_picture_place(const torusctl_picture_t *picture, unsigned node,
                       double step)
{
    double angle        = 2 * M_PI * (node + step) / picture->shape.side[0];
    torusctl_point_t at = {picture->left, TORUSCTL_PICTURE_TOP};
    unsigned coords[TORUS_MAX_DIMS], row;

    if (picture->radius > 0) {
        at.x += (picture->size.x / 2) + (picture->radius * sin(angle));
        at.y += (picture->size.y / 2) - (picture->radius * cos(angle));
        return at;
    }

    torus_shape_coords(&picture->shape, node, coords);
    row = coords[2] / picture->columns;
    at.x += ((coords[2] % picture->columns) * picture->layer.x) +
            ((coords[0] + 0.5) * TORUSCTL_PICTURE_PITCH_X);
    at.y += (row * picture->layer.y) +
            ((coords[1] + 0.5) * TORUSCTL_PICTURE_PITCH_Y);
    if (picture->shape.ndims == TORUS_MAX_DIMS) {
        at.x += TORUSCTL_PICTURE_LINE;
        at.y += 1.5 * TORUSCTL_PICTURE_LINE;
    }

    return at;
}

/* Where a node's half of a cable ends. */
static torusctl_point_t torusctl_picture_tip(const torusctl_picture_t *picture,
                                             unsigned node, unsigned port)
{
    static const torusctl_point_t reach[] = {{0.5, 0}, {0, 0.5}, {0.33, -0.38}};
    double sign                           = (port % 2) ? -1 : 1;
    torusctl_point_t tip = torusctl_picture_place(picture, node, sign / 2);

    if (picture->radius == 0) {
        tip.x += sign * reach[port / 2].x * TORUSCTL_PICTURE_PITCH_X;
        tip.y += sign * reach[port / 2].y * TORUSCTL_PICTURE_PITCH_Y;
    }

    return tip;
}

static bool torusctl_picture_is_stub(const torusctl_picture_t *picture,
                                     unsigned node, unsigned port)
{
    bool ascends = torus_shape_neighbor(&picture->shape, node, port) >
                   (int)node;

    return (picture->radius == 0) &&
           (((port / 2) == 2) || (ascends == (port % 2)));
}

static void torusctl_picture_half(const torusctl_picture_t *picture,
                                  unsigned node, unsigned port)
{
    const size_t shades    = TORUSCTL_ARRAY_SIZE(torusctl_picture_colors);
    const json_t *entry    = picture->ports[node][port];
    torusctl_point_t start = torusctl_picture_place(picture, node, 0);
    torusctl_point_t tip   = torusctl_picture_tip(picture, node, port);
    double share           = torusctl_json_number(entry, picture->key) /
                   MAX(picture->most, 1);
    bool faulty       = torusctl_picture_fault(picture, node, port) != NULL;
    const char *color = torusctl_picture_colors[MIN(
            (size_t)(MAX(share, 0) * shades), shades - 1)];

    color = faulty ? TORUSCTL_PICTURE_FAULT : (entry ? color : "#bbb");
    fprintf(picture->stream,
            "<path d=\"M%.0f %.0fA%.0f %.0f 0 0 %d %.0f %.0f\" stroke=\"%s\" stroke-width=\"%.1f\"%s/>\n",
            start.x, start.y, picture->radius, picture->radius, !(port % 2),
            tip.x, tip.y, color, faulty ? 2.5 : (entry ? (3 + (4 * share)) : 1),
            faulty ? " stroke-dasharray=\"4 3\"" : "");
    if (faulty) {
        fprintf(picture->stream,
                "<path class=\"fault\" d=\"M%.0f %.0fl14 14m0-14l-14 14\" stroke=\"%s\" stroke-width=\"4\"/>\n",
                tip.x - 7, tip.y - 7, color);
    } else if (torusctl_picture_is_stub(picture, node, port)) {
        fprintf(picture->stream,
                "<circle cx=\"%.0f\" cy=\"%.0f\" r=\"4\" fill=\"#fff\" stroke=\"%s\" stroke-width=\"2\"/>\n",
                tip.x, tip.y, color);
    }
}

static void torusctl_picture_node(const torusctl_picture_t *picture,
                                  unsigned node)
{
    torusctl_point_t at = torusctl_picture_place(picture, node, 0);
    char coords[TORUS_SHAPE_TEXT_MAX];
    const char *host;
    size_t length;

    torus_shape_format_node(&picture->shape, node, coords);
    host = torusctl_json_text(
            torusctl_json_find(json_object_get(picture->sample, "nodes"), "at",
                               coords),
            "host");
    fprintf(picture->stream,
            "<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" rx=\"6\" fill=\"#f6f8fa\" stroke=\"#57606a\"/>\n",
            at.x - (TORUSCTL_PICTURE_BOX_X / 2.0),
            at.y - (TORUSCTL_PICTURE_BOX_Y / 2.0), TORUSCTL_PICTURE_BOX_X,
            TORUSCTL_PICTURE_BOX_Y);
    if (*host == '\0') {
        torusctl_picture_text(picture, at.x, at.y + 4, "class=\"n\"", coords);
        return;
    }

    /* Long names differ at their ends, before the domain. */
    length = strcspn(host, ".");
    host += length - MIN(length, TORUSCTL_PICTURE_LABEL_MAX);
    torusctl_picture_text(picture, at.x, at.y - 1, "class=\"n\"",
                          torusctl_printable(host, strcspn(host, ".")).text);
    torusctl_picture_text(picture, at.x, at.y + 10, "class=\"c\"", coords);
}

static void torusctl_picture_torus(const torusctl_picture_t *picture)
{
    const torus_shape_t *shape = &picture->shape;
    unsigned nodes             = torus_shape_nodes(shape), node, port, z;
    torusctl_point_t at;

    fputs("<g fill=\"none\">\n", picture->stream);
    for (node = 0; node < nodes; ++node) {
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            if (torus_shape_neighbor(shape, node, port) >= 0) {
                torusctl_picture_half(picture, node, port);
            }
        }
    }

    fputs("</g>\n", picture->stream);
    for (node = 0; node < nodes; ++node) {
        torusctl_picture_node(picture, node);
    }

    for (z = 0; z < shape->side[2]; ++z) {
        at = torusctl_picture_place(picture, z * (nodes / shape->side[2]), 0);
        torusctl_picture_text(picture, at.x - (TORUSCTL_PICTURE_PITCH_X / 2.0),
                              at.y - (TORUSCTL_PICTURE_PITCH_Y / 2.0) - 8,
                              "font-weight=\"bold\"",
                              torusctl_text("z = %u", z).text);
    }
}

static void torusctl_picture_list_faults(const torusctl_picture_t *picture,
                                         double y)
{
    unsigned end, listed = 0;
    const json_t *fault;

    for (end = 0; listed < MIN(picture->faults, TORUSCTL_PICTURE_MAX_FAULTS);
         end += 2) {
        fault = torusctl_picture_fault(picture, end / TORUS_MAX_PORTS,
                                       end % TORUS_MAX_PORTS);
        if (fault != NULL) {
            torusctl_picture_text(
                    picture, TORUSCTL_PICTURE_MARGIN,
                    y + (listed++ * TORUSCTL_PICTURE_LINE),
                    "fill=\"" TORUSCTL_PICTURE_FAULT "\"",
                    torusctl_text("%s %s to %s: %s",
                                  torusctl_json_text(fault, "node"),
                                  torusctl_json_text(fault, "port"),
                                  torusctl_json_text(fault, "to"),
                                  torusctl_json_text(fault, "state"))
                            .text);
        }
    }
}

static void torusctl_picture_legend(const torusctl_picture_t *picture, double y)
{
    double x = TORUSCTL_PICTURE_MARGIN + TORUSCTL_PICTURE_LINE;
    size_t i;

    torusctl_picture_text(picture, TORUSCTL_PICTURE_MARGIN, y, "", "0");
    for (i = 0; i < TORUSCTL_ARRAY_SIZE(torusctl_picture_colors); ++i) {
        fprintf(picture->stream,
                "<path d=\"M%.0f %.0fh%d\" stroke=\"%s\" stroke-width=\"10\"/>\n",
                x, y - 4, TORUSCTL_PICTURE_SWATCH, torusctl_picture_colors[i]);
        x += TORUSCTL_PICTURE_SWATCH;
    }

    torusctl_picture_text(
            picture, x + 8, y, "",
            torusctl_text("%s sent by the node at that end",
                          torusctl_picture_amount(picture, picture->most).text)
                    .text);
    y += TORUSCTL_PICTURE_LINE;
    torusctl_picture_text(
            picture, TORUSCTL_PICTURE_MARGIN, y, "fill=\"#57606a\"",
            (picture->radius > 0)
                    ? "+x runs clockwise. Thin grey: not measured."
            : (picture->shape.ndims < TORUS_MAX_DIMS)
                    ? "A dot continues at the opposite edge. Thin grey: not measured."
                    : "A dot continues at the opposite edge; slanting up, at the next z.");
    torusctl_picture_list_faults(picture, y + TORUSCTL_PICTURE_LINE);
}

static void torusctl_picture_write(const torusctl_picture_t *picture)
{
    double legend = TORUSCTL_PICTURE_TOP + picture->size.y +
                    (1.5 * TORUSCTL_PICTURE_LINE);
    double width  = (2 * picture->left) + picture->size.x;
    double height = legend +
                    ((2 + MIN(picture->faults, TORUSCTL_PICTURE_MAX_FAULTS)) *
                     TORUSCTL_PICTURE_LINE);
    bool emulated = json_is_true(json_object_get(picture->sample, "emulated"));

    fprintf(picture->stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n"
            "<style>.n,.c{text-anchor:middle;font-size:11px}.c{font-size:9px;fill:#57606a}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            width, height, width, height);
    torusctl_picture_text(
            picture, TORUSCTL_PICTURE_MARGIN, 28,
            "font-size=\"16\" font-weight=\"bold\"",
            torusctl_text("%s %s, %u faulty cable%s",
                          emulated ? "Emulated torus" : "Torus",
                          torusctl_json_text(picture->sample, "dims"),
                          picture->faults, (picture->faults == 1) ? "" : "s")
                    .text);
    torusctl_picture_torus(picture);
    torusctl_picture_legend(picture, legend);
    fputs("</svg>\n", picture->stream);
}

int torusctl_sample_draw(const json_t *sample, const char *key, FILE *stream)
{
    torusctl_picture_t picture = {.stream = stream,
                                  .sample = sample,
                                  .key    = key};

    if (torus_shape_parse(torusctl_json_text(sample, "dims"), &picture.shape) ||
        torus_shape_parse_wrap(torusctl_json_text(sample, "wrap"),
                               &picture.shape) ||
        (torus_shape_nodes(&picture.shape) > TORUSCTL_PICTURE_MAX_NODES)) {
        return torusctl_error("a picture shows a torus of at most %d nodes",
                              TORUSCTL_PICTURE_MAX_NODES);
    } else if (stream != NULL) {
        torusctl_picture_index(&picture);
        torusctl_picture_lay_out(&picture);
        torusctl_picture_write(&picture);
    }

    return TORUSCTL_EXIT_OK;
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "emulation.h"
#include "torusctl.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>


typedef struct {
    const char *suffix;
    double factor;
} torusctl_unit_t;

typedef struct {
    const char *option;
    const char *expected;
    double min, max;
    torusctl_unit_t units[9]; /* Ends with a NULL suffix */
} torusctl_quantity_t;


static const torusctl_quantity_t torusctl_rate = {
        "--rate",
        "a rate such as 500mbit or 10gbit",
        1,
        1e15,
        {{"bit", 1.0 / 8},
         {"kbit", 1e3 / 8},
         {"mbit", 1e6 / 8},
         {"gbit", 1e9 / 8},
         {"bit/s", 1.0 / 8},
         {"kbit/s", 1e3 / 8},
         {"mbit/s", 1e6 / 8},
         {"gbit/s", 1e9 / 8}}};

static const torusctl_quantity_t torusctl_latency = {
        "--latency",
        "a time up to 60s, such as 500ns, 5us or 2ms",
        0,
        60,
        {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}};

static const torusctl_quantity_t torusctl_loss = {
        "--loss",
        "a share from 0% to 100%, or from 0 to 1",
        0,
        1,
        {{"%", 0.01}, {"", 1}}};


static bool torusctl_quantity_parse(const torusctl_quantity_t *quantity,
                                    const char *text, double *value_p)
{
    const torusctl_unit_t *unit;
    double number;
    char *suffix;

    if (text == NULL) {
        return true;
    }

    number = strtod(text, &suffix);
    for (unit = quantity->units; (suffix != text) && unit->suffix; ++unit) {
        *value_p = number * unit->factor;
        if (!strcasecmp(suffix + strspn(suffix, " "), unit->suffix) &&
            (*value_p >= quantity->min) && (*value_p <= quantity->max)) {
            return true;
        }
    }

    torusctl_error("%s %s: expected %s", quantity->option, text,
                   quantity->expected);
    return false;
}

/* Takes the verdict of one of the topology's parsers. */
static bool torusctl_accept(const char *option, const char *text,
                            const char *fault)
{
    if (fault != NULL) {
        torusctl_error("%s %s: %s", option, text, fault);
    }

    return fault == NULL;
}

/* "1,2,0:+x". Returns NULL, or what is wrong. */
static const char *torusctl_cable_parse(const torus_shape_t *shape,
                                        const char *text, unsigned *node_p,
                                        unsigned *port_p)
{
    const char *colon = strchr(text, ':');
    char node[TORUS_SHAPE_TEXT_MAX];
    const char *fault;

    if ((colon == NULL) || (colon - text >= TORUS_SHAPE_TEXT_MAX)) {
        return "expected a node and a port, such as 1,2,0:+x";
    }

    snprintf(node, sizeof(node), "%.*s", (int)(colon - text), text);
    fault = torus_shape_parse_node(shape, node, node_p);
    if (fault != NULL) {
        return fault;
    }

    for (*port_p = 0; *port_p < 2 * shape->ndims; ++*port_p) {
        if (!strcasecmp(colon + 1, torus_port_name(*port_p))) {
            return (torus_shape_neighbor(shape, *node_p, *port_p) < 0)
                           ? "the line ends there, so that port has no cable"
                           : NULL;
        }
    }

    return "the shape has no such port; ports are +x, -x, +y and so on";
}

/* Cuts the cables or, without a torus, only checks their names. */
static bool torusctl_cut_cables(const torus_shape_t *shape, const char **cuts,
                                torus_emu_t *emu)
{
    unsigned node = 0, port = 0;

    for (; *cuts != NULL; ++cuts) {
        if (!torusctl_accept("--cut", *cuts,
                             torusctl_cable_parse(shape, *cuts, &node,
                                                  &port))) {
            return false;
        } else if (emu != NULL) {
            torus_emu_set_cable(emu, node, port, TORUS_EMU_CABLE_CUT);
        }
    }

    return true;
}

static bool torusctl_emulation_parse(const torusctl_emulation_t *options,
                                     torus_emu_params_t *params)
{
    torus_shape_t *shape          = &params->shape;
    torus_emu_link_params_t *link = &params->link;

    return torusctl_accept("--emulate", options->shape,
                           torus_shape_parse(options->shape, shape)) &&
           ((options->wrap == NULL) ||
            torusctl_accept("--wrap", options->wrap,
                            torus_shape_parse_wrap(options->wrap, shape))) &&
           torusctl_quantity_parse(&torusctl_rate, options->rate,
                                   &link->rate) &&
           torusctl_quantity_parse(&torusctl_latency, options->latency,
                                   &link->latency) &&
           torusctl_quantity_parse(&torusctl_loss, options->loss,
                                   &link->loss) &&
           torusctl_cut_cables(shape, options->cuts, NULL);
}

int torusctl_emulation_start(const torusctl_emulation_t *options,
                             torus_emu_t **emu_p)
{
    torus_emu_params_t params = {
            .name     = options->name,
            .hardware = {.lossless      = options->lossless,
                         .one_route     = options->lossless,
                         .small_packets = options->lossless}};
    char error[TORUS_EMU_ERROR_MAX];

    if (!torusctl_emulation_parse(options, &params)) {
        return TORUSCTL_EXIT_USAGE;
    }

    if (torus_emu_create(&params, emu_p, error) != 0) {
        return torusctl_error("%s", error);
    }

    torusctl_cut_cables(&params.shape, options->cuts, *emu_p);
    return TORUSCTL_EXIT_OK;
}

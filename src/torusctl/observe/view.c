/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "view.h"

#include <topology/fabric_file.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>


static const char *torusctl_view_inherited(void)
{
    return getenv("UCX_TORUS_EMULATOR") ?: "";
}

bool torusctl_view_is_emulated(const char *emulator)
{
    return (emulator != NULL) || (*torusctl_view_inherited() != '\0');
}

static int torusctl_view_attach(torusctl_view_t *view, const char *name)
{
    int error = (name != NULL) ? torus_emu_find(name, &view->emu)
                               : torus_emu_attach(torusctl_view_inherited(),
                                                  &view->emu);

    if (error == 0) {
        view->shape     = *torus_emu_shape(view->emu);
        view->one_route = torus_emu_hardware(view->emu).one_route;
    } else if ((name != NULL) && (error == -ENOENT)) {
        return torusctl_error(
                "you run no emulated torus named '%s'; start one with 'torusctl run --emulate SHAPE --name NAME'",
                name);
    }

    return torusctl_report(error, "join the emulated torus %s",
                           name ?: torusctl_view_inherited());
}

int torusctl_view_open(torusctl_view_t *view, const char *emulator)
{
    *view = (torusctl_view_t){0};
    if (torusctl_view_is_emulated(emulator)) {
        return torusctl_view_attach(view, emulator);
    } else if (torusctl_node_load_joined(&view->node)) {
        return TORUSCTL_EXIT_FAILED;
    }

    view->shape = view->node.record.membership.shape;
    view->self  = view->node.record.membership.node;
    return TORUSCTL_EXIT_OK;
}

void torusctl_view_close(torusctl_view_t *view)
{
    if (view->emu != NULL) {
        torus_emu_detach(view->emu);
    }

    free(view->node.names);
}

const char *torusctl_view_host(const torusctl_view_t *view, unsigned node)
{
    return (view->node.names != NULL) ? view->node.names[node] : "";
}

torusctl_text_t torusctl_view_at(const torusctl_view_t *view, unsigned node)
{
    torusctl_text_t at;

    torus_shape_format_node(&view->shape, node, at.text);
    return at;
}

torusctl_text_t torusctl_view_name(const torusctl_view_t *view, unsigned node)
{
    const char *host = torusctl_view_host(view, node);

    return torusctl_text("%s (%s)", (*host != '\0') ? host : "node",
                         torusctl_view_at(view, node).text);
}

int torusctl_view_find(const torusctl_view_t *view, const char *text,
                       unsigned *node_p)
{
    torus_fabric_t fabric = {.common.shape = view->shape,
                             .names        = view->node.names};
    int named = (fabric.names != NULL) ? torus_fabric_find(&fabric, text) : -1;

    if (named >= 0) {
        *node_p = named;
    } else if (torus_shape_parse_node(&view->shape, text, node_p) != NULL) {
        return torusctl_usage_error(
                "the torus has no node '%s'; give a host name, or a coordinate up to %s",
                text,
                torusctl_view_at(view, torus_shape_nodes(&view->shape) - 1)
                        .text);
    }

    return TORUSCTL_EXIT_OK;
}

bool torusctl_view_next_end(const torusctl_view_t *view, int *end_p)
{
    unsigned node;

    while ((node = ++*end_p / TORUS_MAX_PORTS) <
           torus_shape_nodes(&view->shape)) {
        if (((view->emu != NULL) || (node == view->self)) &&
            (torus_shape_neighbor(&view->shape, node,
                                  *end_p % TORUS_MAX_PORTS) >= 0)) {
            return true;
        }
    }

    return false;
}

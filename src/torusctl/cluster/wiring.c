/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "wiring.h"

#include <string.h>
#include <strings.h>


static json_t *torusctl_wiring_ports(const torusctl_wiring_t *wiring,
                                     unsigned host)
{
    return json_object_get(json_array_get(wiring->reports, host), "ports");
}

static bool torusctl_wiring_is_cabled(const torusctl_wiring_t *wiring,
                                      unsigned host, const char *port)
{
    unsigned i, end;

    for (i = 0; i < wiring->count; ++i) {
        for (end = 0; end < 2; ++end) {
            if ((wiring->cables[i].hosts[end] == host) &&
                !strcmp(wiring->ends[i][end], port)) {
                return true;
            }
        }
    }

    return false;
}

/* A port that heard several others is on a switch. */
static void torusctl_wiring_add(torusctl_wiring_t *wiring, unsigned host,
                                const json_t *port)
{
    const json_t *heard  = json_object_get(port, "heard");
    const json_t *sender = json_array_get(heard, 0);
    unsigned far         = (unsigned)torusctl_json_number(sender, "host");
    const char *near_end = torusctl_json_text(port, "name");
    const char *far_end  = torusctl_json_text(sender, "port");
    const json_t *far_port;

    far_port = torusctl_json_find(torusctl_wiring_ports(wiring, far), "name",
                                  far_end);
    if ((json_array_size(heard) == 1) && (far_port != NULL) &&
        (json_array_size(json_object_get(far_port, "heard")) <= 1) &&
        !torusctl_wiring_is_cabled(wiring, host, near_end) &&
        !torusctl_wiring_is_cabled(wiring, far, far_end) &&
        (wiring->count < TORUSCTL_MAX_CABLES)) {
        wiring->cables[wiring->count]    = (torus_cable_t){{host, far}};
        wiring->ends[wiring->count][0]   = near_end;
        wiring->ends[wiring->count++][1] = far_end;
    }
}

/* "up" finds a node by its own host name, so those are best if they differ. */
static int torusctl_wiring_name_hosts(torusctl_wiring_t *wiring,
                                      const torusctl_options_t *options)
{
    const json_t *report;
    bool usable = true;
    unsigned i, j;

    for (i = 0; i < wiring->hosts; ++i) {
        report           = json_array_get(wiring->reports, i);
        wiring->names[i] = torusctl_json_text(report, "name");
        usable &= torus_fabric_is_host_name(wiring->names[i]);
        for (j = 0; j < i; ++j) {
            usable &= strcasecmp(wiring->names[i], wiring->names[j]) != 0;
            if (torusctl_json_is(json_array_get(wiring->reports, j), "identity",
                                 torusctl_json_text(report, "identity"))) {
                return torusctl_error("%s and %s are the same host",
                                      options->hosts[j], options->hosts[i]);
            }
        }
    }

    for (i = 0; !usable && (i < wiring->hosts); ++i) {
        wiring->names[i] = torusctl_host_name(options->hosts[i]);
        if (!torus_fabric_is_host_name(wiring->names[i])) {
            return torusctl_error(
                    "the hosts need names of their own, and '%s' is none",
                    wiring->names[i]);
        }
    }

    return TORUSCTL_EXIT_OK;
}

int torusctl_wiring_init(torusctl_wiring_t *wiring,
                         const torusctl_options_t *options,
                         const json_t *reports)
{
    const json_t *port;
    unsigned host;

    memset(wiring, 0, sizeof(*wiring));
    wiring->hosts   = options->host_count;
    wiring->reports = reports;
    for (host = 0; host < wiring->hosts; ++host) {
        torusctl_json_for_each(port, torusctl_wiring_ports(wiring, host)) {
            torusctl_wiring_add(wiring, host, port);
        }
    }

    return torusctl_wiring_name_hosts(wiring, options);
}

/* Gives a node's + port a cable to its neighbour, if one is left. */
static void torusctl_wiring_assign(torusctl_wiring_t *wiring, unsigned node,
                                   unsigned port, unsigned next)
{
    unsigned i, end;

    for (i = 0; i < wiring->count; ++i) {
        for (end = 0; (end < 2) && !wiring->fits[i]; ++end) {
            if ((wiring->cables[i].hosts[end] == wiring->host_at[node]) &&
                (wiring->cables[i].hosts[!end] == wiring->host_at[next])) {
                wiring->ports[node][port]     = wiring->ends[i][end];
                wiring->ports[next][port ^ 1] = wiring->ends[i][!end];
                wiring->fits[i]               = true;
                return;
            }
        }
    }
}

bool torusctl_wiring_fit(torusctl_wiring_t *wiring, const torus_shape_t *wanted)
{
    torus_cabling_t cabling = {wiring->hosts, wiring->cables, wiring->count};
    unsigned node, port;
    int next;

    if (torus_recognize(&cabling, wanted, &wiring->shape, wiring->host_at) <
        0) {
        return false;
    }

    for (node = 0; node < wiring->hosts; ++node) {
        for (port = 0; port < TORUS_MAX_PORTS; port += 2) {
            next = torus_shape_neighbor(&wiring->shape, node, port);
            if (next >= 0) {
                torusctl_wiring_assign(wiring, node, port, next);
            }
        }
    }

    return true;
}

const char *torusctl_wiring_spare(const torusctl_wiring_t *wiring,
                                  unsigned host)
{
    const char *spare = NULL;
    unsigned count    = 0;
    const json_t *port;

    torusctl_json_for_each(port, torusctl_wiring_ports(wiring, host)) {
        if (!torusctl_wiring_is_cabled(wiring, host,
                                       torusctl_json_text(port, "name"))) {
            spare = torusctl_json_text(port, "name");
            ++count;
        }
    }

    return (count == 1) ? spare : NULL;
}

void torusctl_wiring_write(const torusctl_wiring_t *wiring, FILE *stream)
{
    const torus_shape_t *shape = &wiring->shape;
    char text[TORUS_SHAPE_TEXT_MAX];
    unsigned node, port;

    fprintf(stream, "[fabric]\ndims = %s\n", torus_shape_format(shape, text));
    fprintf(stream, "wrap = %s\n", torus_shape_format_wrap(shape, text));
    for (node = 0; node < wiring->hosts; ++node) {
        fprintf(stream, "\n[node %s]\nat    = %s\nports = ",
                wiring->names[wiring->host_at[node]],
                torus_shape_format_node(shape, node, text));
        for (port = 0; port < (2 * shape->ndims); ++port) {
            fprintf(stream, "%s%s", (port > 0) ? "," : "",
                    wiring->ports[node][port] ?: "-");
        }

        fputc('\n', stream);
    }
}

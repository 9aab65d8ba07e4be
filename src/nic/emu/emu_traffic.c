/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The table of traffic by link. */

#include "emu_internal.h"

#include <inttypes.h>

/* Up to here, the table has a row for each node and still fits a screen. */
#define TORUS_EMU_LISTED_NODES 16

#define TORUS_EMU_BUSIEST_LINKS 5


typedef struct {
    unsigned node;
    unsigned port;
    uint64_t bytes;
} torus_emu_busy_link_t;


typedef struct {
    torus_emu_counters_t total;
    uint64_t port_bytes[TORUS_MAX_PORTS];
    unsigned links;
    unsigned used_links;
    unsigned cut_links;
    /* In order; the extra one is where a link drops off the list */
    torus_emu_busy_link_t busiest[TORUS_EMU_BUSIEST_LINKS + 1];
} torus_emu_traffic_t;


typedef struct {
    char text[24];
} torus_emu_size_text_t;


static torus_emu_size_text_t torus_emu_size_text(uint64_t bytes)
{
    static const char *units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value               = (double)bytes;
    torus_emu_size_text_t size;
    unsigned unit;

    for (unit = 0; value >= 999.95; ++unit) {
        value /= 1000;
    }

    snprintf(size.text, sizeof(size.text), "%.*f %s", (unit > 0) ? 1 : 0, value,
             units[unit]);
    return size;
}

static bool torus_emu_link_is_cut(const torus_emu_t *emu, unsigned node,
                                  unsigned port)
{
    return TORUS_EMU_LOAD(torus_emu_link_find(emu, node, port)->state) !=
           TORUS_EMU_CABLE_WHOLE;
}

static void torus_emu_traffic_add(torus_emu_traffic_t *traffic,
                                  const torus_emu_t *emu, unsigned node,
                                  unsigned port)
{
    torus_emu_busy_link_t *place = &traffic->busiest[TORUS_EMU_BUSIEST_LINKS];
    torus_emu_counters_t counters;

    if (torus_emu_link_counters(emu, node, port, &counters) != 0) {
        return;
    }

    traffic->total.packets += counters.packets;
    traffic->total.lost += counters.lost;
    traffic->total.overflowed += counters.overflowed;
    traffic->port_bytes[port] += counters.bytes;
    traffic->links += 1;
    traffic->used_links += (counters.packets > 0);
    traffic->cut_links += torus_emu_link_is_cut(emu, node, port);

    for (; (place > traffic->busiest) && (place[-1].bytes < counters.bytes);
         --place) {
        place[0] = place[-1];
    }

    *place = (torus_emu_busy_link_t){node, port, counters.bytes};
}

static void torus_emu_print_node(const torus_emu_t *emu, unsigned node,
                                 FILE *stream)
{
    char name[TORUS_SHAPE_TEXT_MAX];
    torus_emu_counters_t counters;
    unsigned port;

    fprintf(stream, "  %-6s", torus_shape_format_node(&emu->shape, node, name));
    for (port = 0; port < (2 * emu->shape.ndims); ++port) {
        if (torus_emu_link_counters(emu, node, port, &counters) != 0) {
            fprintf(stream, " %10s", "-");
        } else if ((counters.bytes == 0) &&
                   torus_emu_link_is_cut(emu, node, port)) {
            fprintf(stream, " %10s", "cut");
        } else {
            fprintf(stream, " %10s", torus_emu_size_text(counters.bytes).text);
        }
    }

    fputc('\n', stream);
}

static void torus_emu_print_table(const torus_emu_t *emu,
                                  const torus_emu_traffic_t *traffic,
                                  unsigned listed_nodes, FILE *stream)
{
    unsigned ports = 2 * emu->shape.ndims;
    unsigned node, port;

    fprintf(stream, "  %-6s", "node");
    for (port = 0; port < ports; ++port) {
        fprintf(stream, " %10s", torus_port_name(port));
    }

    fputc('\n', stream);
    for (node = 0; node < listed_nodes; ++node) {
        torus_emu_print_node(emu, node, stream);
    }

    fprintf(stream, "  %-6s", "all");
    for (port = 0; port < ports; ++port) {
        fprintf(stream, " %10s",
                torus_emu_size_text(traffic->port_bytes[port]).text);
    }

    fputc('\n', stream);
}

static void torus_emu_print_busiest(const torus_emu_t *emu,
                                    const torus_emu_traffic_t *traffic,
                                    FILE *stream)
{
    char name[TORUS_SHAPE_TEXT_MAX];
    const torus_emu_busy_link_t *link;
    unsigned i;

    for (i = 0; i < TORUS_EMU_BUSIEST_LINKS; ++i) {
        link = &traffic->busiest[i];
        if (link->bytes > 0) {
            fprintf(stream, "  %-8s %s %s: %s\n", (i == 0) ? "busiest" : "",
                    torus_shape_format_node(&emu->shape, link->node, name),
                    torus_port_name(link->port),
                    torus_emu_size_text(link->bytes).text);
        }
    }
}

void torus_emu_print_traffic(const torus_emu_t *emu, FILE *stream)
{
    unsigned nodes              = torus_shape_nodes(&emu->shape);
    bool small                  = nodes <= TORUS_EMU_LISTED_NODES;
    torus_emu_traffic_t traffic = {0};
    char shape[TORUS_SHAPE_TEXT_MAX];
    unsigned node, port;

    for (node = 0; node < nodes; ++node) {
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            torus_emu_traffic_add(&traffic, emu, node, port);
        }
    }

    fprintf(stream, "Traffic by link on the emulated %s torus:\n",
            torus_shape_format(&emu->shape, shape));
    torus_emu_print_table(emu, &traffic, small ? nodes : 0, stream);
    if (!small) {
        torus_emu_print_busiest(emu, &traffic, stream);
    }

    fprintf(stream,
            "  %u of %u links used, %u cut; packets: %" PRIu64
            " carried, %" PRIu64 " lost, %" PRIu64 " overflowed\n",
            traffic.used_links, traffic.links, traffic.cut_links,
            traffic.total.packets, traffic.total.lost,
            traffic.total.overflowed);
}

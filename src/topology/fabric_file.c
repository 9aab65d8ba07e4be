/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sections.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* 10.208.0.0: private, rarely taken, and aligned for the largest torus. */
#define TORUS_FABRIC_DEFAULT_NETWORK 0x0ad00000u

/* Up to 255 nodes, the third byte is then the block and the last the node. */
#define TORUS_FABRIC_DEFAULT_PREFIX 21

#define TORUS_FABRIC_MIN_PREFIX 8


static bool torus_fabric_accept(const char *cause, const torus_value_t *value,
                                torus_fabric_error_t *error)
{
    return (cause == NULL) || torus_fabric_fail(error, value->line, "'%s': %s",
                                                value->text, cause);
}

/* No plane's path is longer: across every dimension, and a detour in one. */
static unsigned torus_fabric_hop_bound(const torus_shape_t *shape)
{
    unsigned across = 0;
    unsigned detour = 0;
    unsigned dim, side;

    for (dim = 0; dim < shape->ndims; ++dim) {
        side = shape->side[dim];
        across += shape->wrap[dim] ? (side / 2) : (side - 1);
        if (shape->wrap[dim] && (((side - 1) / 2) > detour)) {
            detour = (side - 1) / 2;
        }
    }

    return across + detour;
}

static bool torus_fabric_parse_shape(const torus_section_t *section,
                                     torus_shape_t *shape,
                                     torus_fabric_error_t *error)
{
    const torus_value_t *dims = &section->values[TORUS_KEY_DIMS];
    const torus_value_t *wrap = &section->values[TORUS_KEY_WRAP];

    if (dims->text == NULL) {
        return torus_fabric_fail(error, section->line,
                                 "a [fabric] section with dims is needed");
    }

    if (!torus_fabric_accept(torus_shape_parse(dims->text, shape), dims,
                             error) ||
        ((wrap->text != NULL) &&
         !torus_fabric_accept(torus_shape_parse_wrap(wrap->text, shape), wrap,
                              error))) {
        return false;
    }

    return (torus_fabric_hop_bound(shape) <= TORUS_MAX_HOPS) ||
           torus_fabric_fail(error, dims->line,
                             "'%s' has paths of %u hops, and IP allows %d",
                             dims->text, torus_fabric_hop_bound(shape),
                             TORUS_MAX_HOPS);
}

static const char *torus_fabric_parse_prefix(const char *text,
                                             torus_membership_t *common)
{
    char address[INET_ADDRSTRLEN], digits[3], extra;
    struct in_addr parsed;
    unsigned first_byte;

    if ((sscanf(text, "%15[0-9.] / %2[0-9] %c", address, digits, &extra) !=
         2) ||
        (inet_pton(AF_INET, address, &parsed) != 1)) {
        return "a network is written as 10.208.0.0/16";
    }

    common->network       = ntohl(parsed.s_addr);
    common->prefix_length = strtoul(digits, NULL, 10);
    first_byte            = common->network >> 24;
    if ((common->prefix_length < TORUS_FABRIC_MIN_PREFIX) ||
        (common->prefix_length > 32)) {
        return "the length must be from 8 to 32";
    } else if (common->network % (1u << (32 - common->prefix_length))) {
        return "this is not the first address of the network";
    } else if ((first_byte == 0) || (first_byte == IN_LOOPBACKNET) ||
               (common->network >= INADDR_UNSPEC_GROUP)) {
        return "these addresses are reserved";
    }

    return NULL;
}

static bool torus_fabric_parse_network(const torus_value_t *value,
                                       torus_membership_t *common,
                                       torus_fabric_error_t *error)
{
    unsigned needed = TORUS_ADDRESS_BLOCKS *
                      (torus_shape_nodes(&common->shape) + 1);
    unsigned longest = __builtin_clz(needed - 1);

    if (value->text == NULL) {
        common->network       = TORUS_FABRIC_DEFAULT_NETWORK;
        common->prefix_length = (longest < TORUS_FABRIC_DEFAULT_PREFIX)
                                        ? longest
                                        : TORUS_FABRIC_DEFAULT_PREFIX;
        return true;
    }

    return torus_fabric_accept(torus_fabric_parse_prefix(value->text, common),
                               value, error) &&
           ((common->prefix_length <= longest) ||
            torus_fabric_fail(error, value->line,
                              "'%s' is too small: this shape needs a /%u",
                              value->text, longest));
}

static bool torus_fabric_split_ports(const torus_value_t *value, unsigned count,
                                     torus_fabric_ports_t *ports,
                                     torus_fabric_error_t *error)
{
    const char *text = value->text;
    unsigned port;
    int used;

    ports->line = value->line;
    for (port = 0; port < count; ++port) {
        if (sscanf(text, " %15[^,/ \t] %n", ports->names[port], &used) != 1) {
            break;
        }

        text += used;
        if (*text++ != (((port + 1) < count) ? ',' : '\0')) {
            break;
        }
    }

    return (port == count) ||
           torus_fabric_fail(
                   error, value->line,
                   "'%s': this shape needs %u ports with commas between, each an interface (up to 15 characters) or '-'",
                   value->text, count);
}

/* A name at the end of a line is dropped, so that one list serves all nodes. */
static bool torus_fabric_fit_ports(torus_fabric_t *fabric, unsigned node,
                                   torus_fabric_error_t *error)
{
    torus_fabric_ports_t *ports = &fabric->ports[node];
    unsigned port, other;

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        if (torus_shape_neighbor(&fabric->common.shape, node, port) < 0) {
            memset(ports->names[port], 0, IF_NAMESIZE);
            continue;
        } else if (!strcmp(ports->names[port], "-")) {
            return torus_fabric_fail(
                    error, ports->line,
                    "%s needs a cable toward %s; only the ends of a line (wrap = no) have none",
                    fabric->names[node], torus_port_name(port));
        }

        for (other = 0; other < port; ++other) {
            if (!strcmp(ports->names[other], ports->names[port])) {
                return torus_fabric_fail(error, ports->line,
                                         "%s has %s toward both %s and %s",
                                         fabric->names[node],
                                         ports->names[port],
                                         torus_port_name(other),
                                         torus_port_name(port));
            }
        }
    }

    return true;
}

static bool torus_fabric_add_node(torus_fabric_t *fabric,
                                  const torus_section_t *section,
                                  const torus_value_t *default_ports,
                                  torus_fabric_error_t *error)
{
    const torus_shape_t *shape = &fabric->common.shape;
    const torus_value_t *at    = &section->values[TORUS_KEY_AT];
    const torus_value_t *ports = &section->values[TORUS_KEY_PORTS];
    unsigned node;

    if (ports->text == NULL) {
        ports = default_ports;
    }

    if ((at->text == NULL) || (ports->text == NULL)) {
        return torus_fabric_fail(error, section->line, "node %s has no '%s'",
                                 section->name,
                                 (at->text == NULL) ? "at" : "ports");
    } else if (!torus_fabric_accept(torus_shape_parse_node(shape, at->text,
                                                           &node),
                                    at, error)) {
        return false;
    } else if (fabric->names[node][0] != '\0') {
        return torus_fabric_fail(error, at->line, "%s and %s are both at %s",
                                 fabric->names[node], section->name, at->text);
    }

    memcpy(fabric->names[node], section->name, sizeof(section->name));
    ++fabric->named;
    return torus_fabric_split_ports(ports, 2 * shape->ndims,
                                    &fabric->ports[node], error) &&
           torus_fabric_fit_ports(fabric, node, error);
}

static int torus_fabric_compare_lines(const void *left, const void *right)
{
    const torus_section_t *a = left, *b = right;

    return (int)a->line - (int)b->line;
}

static int torus_fabric_compare_names(const void *left, const void *right)
{
    const torus_section_t *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    return (order != 0) ? order : torus_fabric_compare_lines(a, b);
}

static bool torus_fabric_check_names(torus_sections_t *sections,
                                     torus_fabric_error_t *error)
{
    torus_section_t *nodes = sections->nodes;
    unsigned i;

    qsort(nodes, sections->count, sizeof(*nodes), torus_fabric_compare_names);
    for (i = 1; i < sections->count; ++i) {
        if (!strcmp(nodes[i - 1].name, nodes[i].name)) {
            return torus_fabric_fail(error, nodes[i].line,
                                     "node %s is already on line %u",
                                     nodes[i].name, nodes[i - 1].line);
        }
    }

    qsort(nodes, sections->count, sizeof(*nodes), torus_fabric_compare_lines);
    return true;
}

/* Of the meaning alone, and the same on any architecture. */
static void torus_fabric_identify(torus_fabric_t *fabric)
{
    torus_membership_t *common = &fabric->common;
    const bool *wrap           = common->shape.wrap;
    unsigned nodes             = torus_shape_nodes(&common->shape);
    char dims[TORUS_SHAPE_TEXT_MAX], text[2 * TORUS_SHAPE_TEXT_MAX];
    unsigned node;

    snprintf(text, sizeof(text), "%s %d%d%d %x/%u",
             torus_shape_format(&common->shape, dims), wrap[0], wrap[1],
             wrap[2], common->network, common->prefix_length);
    common->fabric_id = XXH64(fabric->names, nodes * sizeof(*fabric->names),
                              XXH64(text, strlen(text), 0));
    common->file_id   = common->fabric_id;
    for (node = 0; node < nodes; ++node) {
        common->file_id = XXH64(fabric->ports[node].names,
                                sizeof(fabric->ports[node].names),
                                common->file_id);
    }
}

static bool torus_fabric_build(torus_fabric_t *fabric,
                               torus_sections_t *sections,
                               torus_fabric_error_t *error)
{
    const torus_value_t *values = sections->fabric.values;
    torus_membership_t *common  = &fabric->common;
    unsigned nodes, i;

    if (!torus_fabric_parse_shape(&sections->fabric, &common->shape, error) ||
        !torus_fabric_parse_network(&values[TORUS_KEY_NETWORK], common,
                                    error) ||
        !torus_fabric_check_names(sections, error)) {
        return false;
    }

    nodes         = torus_shape_nodes(&common->shape);
    fabric->names = calloc(nodes, sizeof(*fabric->names));
    fabric->ports = calloc(nodes, sizeof(*fabric->ports));
    if ((fabric->names == NULL) || (fabric->ports == NULL)) {
        return torus_fabric_fail(error, 0, "out of memory");
    }

    for (i = 0; i < sections->count; ++i) {
        if (!torus_fabric_add_node(fabric, &sections->nodes[i],
                                   &values[TORUS_KEY_PORTS], error)) {
            return false;
        }
    }

    torus_fabric_identify(fabric);
    return true;
}

bool torus_fabric_read(torus_fabric_t *fabric, FILE *stream,
                       torus_fabric_error_t *error)
{
    torus_sections_t sections;
    bool ok;

    memset(fabric, 0, sizeof(*fabric));
    ok = torus_sections_read(&sections, stream, error) &&
         torus_fabric_build(fabric, &sections, error);
    torus_sections_cleanup(&sections);
    if (!ok) {
        torus_fabric_cleanup(fabric);
    }

    return ok;
}

void torus_fabric_cleanup(torus_fabric_t *fabric)
{
    free(fabric->ports);
    free(fabric->names);
}

static bool torus_fabric_is_short_for(const char *name, const char *full)
{
    size_t length = strlen(name);

    return (length > 0) && !strncasecmp(name, full, length) &&
           (full[length] == '.');
}

int torus_fabric_find(const torus_fabric_t *fabric, const char *host)
{
    int nodes        = (int)torus_shape_nodes(&fabric->common.shape);
    unsigned matches = 0;
    int match        = -1;
    int node;

    for (node = 0; (node < nodes) && (host[0] != '\0'); ++node) {
        if (!strcasecmp(fabric->names[node], host)) {
            return node;
        } else if (torus_fabric_is_short_for(fabric->names[node], host) ||
                   torus_fabric_is_short_for(host, fabric->names[node])) {
            match = node;
            ++matches;
        }
    }

    return (matches == 1) ? match : -1;
}

void torus_fabric_membership(const torus_fabric_t *fabric, unsigned node,
                             torus_membership_t *membership)
{
    *membership      = fabric->common;
    membership->node = node;
    memcpy(membership->ports, fabric->ports[node].names,
           sizeof(membership->ports));
}

/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <topology/fabric_file.h>

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What the UDP driver counts on. */
#define TORUSCTL_UP_MIN_MTU 1280


static int torusctl_up_read(const char *path, torus_fabric_t *fabric)
{
    FILE *stream = fopen(path, "re");
    torus_fabric_error_t error;
    bool ok;

    if (stream == NULL) {
        torusctl_error("cannot open %s: %m", path);
        return TORUSCTL_EXIT_FAILED;
    }

    ok = torus_fabric_read(fabric, stream, &error);
    fclose(stream);
    if (ok) {
        return TORUSCTL_EXIT_OK;
    }

    return (error.line == 0)
                   ? torusctl_error("%s: %s", path, error.cause)
                   : torusctl_error("%s:%u: %s", path, error.line, error.cause);
}

static const char *torusctl_up_link_fault(const torusctl_link_t *link)
{
    if (link->index == 0) {
        return "does not exist on this node";
    } else if (!link->is_ethernet) {
        return "is not Ethernet";
    } else if (link->is_enslaved) {
        return "belongs to a bridge, a bond or a VRF";
    } else if (link->mtu < TORUSCTL_UP_MIN_MTU) {
        return "has an MTU below 1280";
    }

    return NULL;
}

static int torusctl_up_find_node(const char *path, const torus_fabric_t *fabric,
                                 const char *name, torusctl_node_t *node)
{
    torus_membership_t *membership = &node->record.membership;
    char host[HOST_NAME_MAX + 1]   = "";
    const char *fault;
    unsigned port;
    int place;

    gethostname(host, sizeof(host) - 1);
    place = torus_fabric_find(fabric, (name != NULL) ? name : host);
    if (place < 0) {
        return torusctl_error(
                "%s has no [node %s]; add it, or name this node with --node",
                path, (name != NULL) ? name : host);
    }

    node->names = fabric->names;
    torus_fabric_membership(fabric, place, membership);
    torusctl_node_query_links(node);
    torusctl_for_each_port(port, membership) {
        fault = torusctl_up_link_fault(&node->links[port]);
        if (fault != NULL) {
            return torusctl_error("%s:%u: interface %s (%s) %s", path,
                                  fabric->ports[place].line,
                                  membership->ports[port],
                                  torus_port_name(port), fault);
        }
    }

    return TORUSCTL_EXIT_OK;
}

/* "present" is the node as an earlier "up" left it, if it has names. */
static int torusctl_up_replace(torusctl_node_t *node, torusctl_node_t *present)
{
    const torus_membership_t *wanted = &node->record.membership;
    const torus_membership_t *held   = &present->record.membership;

    if (torusctl_routes_check_free(wanted, present->names ? held : NULL)) {
        return TORUSCTL_EXIT_FAILED;
    } else if (present->names == NULL) {
        return torusctl_join(node);
    } else if ((held->file_id == wanted->file_id) &&
               (held->node == wanted->node)) {
        /* The new date on the record tells a watcher to steer again. */
        node->record = present->record;
        return torusctl_rejoin(node) || torusctl_node_save(node);
    } else if (torusctl_leave(present) || torusctl_join(node)) {
        torusctl_join(present);
        return TORUSCTL_EXIT_FAILED;
    }

    return TORUSCTL_EXIT_OK;
}

static int torusctl_up_install(torusctl_node_t *node)
{
    torusctl_node_t present;
    int status, lock;

    if (torusctl_node_lock(TORUSCTL_LOCK_CHANGE, &lock)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_node_load(&present) ||
             torusctl_up_replace(node, &present);
    free(present.names);
    close(lock);
    return status;
}

static void torusctl_up_announce(const torus_fabric_t *fabric,
                                 const torus_membership_t *membership,
                                 const char *verb)
{
    unsigned nodes = torus_shape_nodes(&membership->shape);
    char coords[TORUS_SHAPE_TEXT_MAX], dims[TORUS_SHAPE_TEXT_MAX];
    uint32_t plain = torus_membership_plain_address(membership,
                                                    membership->node);

    printf("%s %s at %s of the %s torus, as %s\n",
           fabric->names[membership->node], verb,
           torus_shape_format_node(&membership->shape, membership->node,
                                   coords),
           torus_shape_format(&membership->shape, dims),
           torusctl_address_text(plain).text);
    if (fabric->named < nodes) {
        printf("The file names only %u of its %u nodes; paths through the others will fail.\n",
               fabric->named, nodes);
    }

    fflush(stdout);
}

static int torusctl_up_file(const char *path, const char *name, bool dry_run,
                            bool watch)
{
    torusctl_node_t node = {0};
    torus_fabric_t fabric;
    int status;

    if (torusctl_up_read(path, &fabric)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_up_find_node(path, &fabric, name, &node) ||
             (!dry_run && torusctl_up_install(&node));
    if (status == TORUSCTL_EXIT_OK) {
        torusctl_up_announce(&fabric, &node.record.membership,
                             dry_run ? "would be" : "is up");
        status = watch && torusctl_watch(&node);
    }

    torus_fabric_cleanup(&fabric);
    return status;
}

static int torusctl_up(int argc, char **argv)
{
    static const struct option options[] = {{"node", required_argument, NULL,
                                             'n'},
                                            {"watch", no_argument, NULL, 'w'},
                                            {"dry-run", no_argument, NULL, 'd'},
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    bool dry_run = false, watch = false;
    const char *name = NULL;
    int option, lock;

    while ((option = torusctl_next_option(argc, argv, "", options)) != -1) {
        name = (option == 'n') ? optarg : name;
        watch |= option == 'w';
        dry_run |= option == 'd';
    }

    if ((argc - optind) != 1) {
        return torusctl_usage_error("give one fabric file");
    } else if (watch && dry_run) {
        return torusctl_usage_error("a dry run cannot watch");
    } else if (watch && torusctl_node_lock(TORUSCTL_LOCK_WATCH, &lock)) {
        return TORUSCTL_EXIT_FAILED;
    }

    return torusctl_up_file(argv[optind], name, dry_run, watch);
}

const torusctl_command_t torusctl_up_command = {
        .name    = "up",
        .summary = "join this node to a cabled torus",
        .usage   = "FILE [--node NAME] [--watch] [--dry-run]",
        .help    = "Installs the addresses and routes of the fabric file's torus. Run it as root on\n"
                   "every node, in any order. It can be repeated; if it fails, nothing has changed.\n"
                   "\n"
                   "  --node NAME  this node's name in the file (default: the host name)\n"
                   "  --watch      keep running: restore routes when a port comes back, and steer\n"
                   "               the plain addresses round dead cables\n"
                   "  --dry-run    only check the file and this node's interfaces\n",
        .example = "sudo torusctl up fabric.ini",
        .run     = torusctl_up};

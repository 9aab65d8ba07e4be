/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include "cluster/spread.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>


typedef struct {
    torusctl_options_t common;
    const char *path;
    const char *name;
    bool dry_run;
    bool watch;
} torusctl_up_t;


static const char *torusctl_up_link_fault(const torusctl_link_t *link)
{
    if (link->index == 0) {
        return "does not exist on this node";
    } else if (!link->is_ethernet) {
        return "is not Ethernet";
    } else if (link->is_enslaved) {
        return "belongs to a bridge, a bond or a VRF";
    } else if (link->mtu < TORUS_MIN_MTU) {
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

void torusctl_up_print(const json_t *report)
{
    printf("%s %s at %s of the %s torus, as %s\n",
           torusctl_json_text(report, "host"),
           json_is_true(json_object_get(report, "up")) ? "is up" : "would be",
           torusctl_json_text(report, "at"), torusctl_json_text(report, "dims"),
           torusctl_json_text(report, "address"));
    fflush(stdout);
}

static void torusctl_up_announce(const torusctl_up_t *up,
                                 const torusctl_node_t *node)
{
    const torus_membership_t *membership = &node->record.membership;
    char coords[TORUS_SHAPE_TEXT_MAX], dims[TORUS_SHAPE_TEXT_MAX];
    uint32_t plain = torus_membership_plain_address(membership,
                                                    membership->node);
    json_t *report;

    torus_shape_format_node(&membership->shape, membership->node, coords);
    report = json_pack("{ss sb ss ss ss}", "host",
                       node->names[membership->node], "up", !up->dry_run, "at",
                       coords, "dims",
                       torus_shape_format(&membership->shape, dims), "address",
                       torusctl_address_text(plain).text);
    (up->common.json ? torusctl_json_print : torusctl_up_print)(report);
    json_decref(report);
}

static int torusctl_up_here(const torusctl_up_t *up,
                            const torus_fabric_t *fabric)
{
    torusctl_node_t node = {0};

    if (torusctl_up_find_node(up->path, fabric, up->name, &node) ||
        (!up->dry_run && torusctl_up_install(&node))) {
        return TORUSCTL_EXIT_FAILED;
    }

    torusctl_up_announce(up, &node);
    return up->watch && torusctl_watch(&node);
}

static int torusctl_up_file(const torusctl_up_t *up)
{
    torus_fabric_t fabric;
    unsigned nodes;
    char *text;
    int status;

    if (torusctl_fabric_load(up->path, &fabric, &text)) {
        return TORUSCTL_EXIT_FAILED;
    }

    nodes = torus_shape_nodes(&fabric.common.shape);
    if ((fabric.named < nodes) && !up->common.json) {
        printf("The file names only %u of its %u nodes; paths through the others will fail.\n",
               fabric.named, nodes);
    }

    status = (up->common.host_count > 0)
                     ? torusctl_spread(&up->common, &fabric, text, up->dry_run)
                     : torusctl_up_here(up, &fabric);
    torus_fabric_cleanup(&fabric);
    free(text);
    return status;
}

static int torusctl_up(int argc, char **argv)
{
    static const struct option options[] = {{"node", required_argument, NULL,
                                             'n'},
                                            {"watch", no_argument, NULL, 'w'},
                                            {"dry-run", no_argument, NULL, 'd'},
                                            TORUSCTL_OPTIONS_HOSTS,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    torusctl_up_t up                     = {0};
    int option, lock;

    while ((option = torusctl_options_next(&up.common, argc, argv, options)) !=
           -1) {
        up.name = (option == 'n') ? optarg : up.name;
        up.watch |= option == 'w';
        up.dry_run |= option == 'd';
    }

    if (optind == argc) {
        return torusctl_usage_error("give one fabric file");
    }

    up.path = argv[optind++];
    if (torusctl_options_take_hosts(&up.common, argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    } else if ((up.common.host_count > 0) && (up.watch || up.name)) {
        return torusctl_usage_error(
                "--watch and --node are for this node alone");
    } else if (up.watch && up.dry_run) {
        return torusctl_usage_error("a dry run cannot watch");
    } else if (up.watch && torusctl_node_lock(TORUSCTL_LOCK_WATCH, &lock)) {
        return TORUSCTL_EXIT_FAILED;
    }

    return torusctl_up_file(&up);
}

const torusctl_command_t torusctl_up_command = {
        .name    = "up",
        .summary = "join this node, or many hosts, to a cabled torus",
        .usage   = "[OPTION]... FILE [HOST]...",
        .help    = "Installs the addresses and routes of the fabric file's torus, on this node or on\n"
                   "each host listed, which need not have the file. It needs root there. Nodes join\n"
                   "in any order, and it can be repeated; where it fails, nothing has changed.\n"
                   "\n"
                   "  --node NAME         this node's name in the file (default: the host name)\n"
                   "  --watch             keep running: restore routes when a port comes back, and\n"
                   "                      steer the plain addresses round dead cables\n"
                   "  --dry-run           only check the file and the interfaces\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_JSON,
        .example = "torusctl up --sudo fabric.ini alpha beta gamma",
        .run     = torusctl_up};

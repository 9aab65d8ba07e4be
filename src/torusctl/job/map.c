/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "map.h"

#include "options.h"
#include "output.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

/* More than a node has cores. */
#define TORUSCTL_MAP_MAX_PER_NODE 1024


typedef struct {
    const char *name;
    torusctl_map_layout_t layout;
    const char *advice; /* With FILE for the file's name */
} torusctl_map_format_t;


typedef struct {
    torusctl_options_t common;
    const char *grid;
    const char *periodic;
    const char *fabric;
    const char *format;
    const char *topology;
    const char *output;
    torusctl_view_t view;
    torus_placement_t placement;
} torusctl_map_t;


static const torusctl_map_format_t torusctl_map_formats[] = {
        {"openmpi", TORUSCTL_MAP_RANKFILE,
         "  Open MPI 4: mpirun --rankfile FILE ./job\n"
         "  Open MPI 5: mpirun --map-by rankfile:file=FILE ./job"},
        {"mpich", TORUSCTL_MAP_HOSTS, "  mpiexec -f FILE -bind-to core ./job"},
        {"slurm", TORUSCTL_MAP_HOSTS,
         "  SLURM_HOSTFILE=FILE srun --distribution=arbitrary ./job"},
        {"coords", TORUSCTL_MAP_COORDS,
         "  mpirun sh -c 'UCX_TORUS_NODE=$(sed -n $((PMIX_RANK + 1))p FILE) exec ./job'"}};


static const torusctl_map_format_t *torusctl_map_format(const char *name)
{
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(torusctl_map_formats); ++i) {
        if (!strcasecmp(name, torusctl_map_formats[i].name)) {
            return &torusctl_map_formats[i];
        }
    }

    return NULL;
}

/* MPI's last coordinate runs fastest, and a shape's first. */
static int torusctl_map_parse_grid(torusctl_map_t *map)
{
    torus_shape_t typed, *grid = &map->placement.grid;
    const char *fault;
    unsigned dim;

    if (map->grid == NULL) {
        return torusctl_usage_error("which --grid?");
    }

    fault = torus_shape_parse_grid(map->grid, &typed);
    if (fault != NULL) {
        return torusctl_usage_error("--grid %s: %s", map->grid, fault);
    } else if (map->periodic && torus_shape_parse_wrap(map->periodic, &typed)) {
        return torusctl_usage_error(
                "--periodic takes one yes or no for each side of the grid");
    }

    grid->ndims = typed.ndims;
    for (dim = 0; dim < typed.ndims; ++dim) {
        grid->side[dim] = typed.side[typed.ndims - 1 - dim];
        grid->wrap[dim] = typed.wrap[typed.ndims - 1 - dim];
    }

    return TORUSCTL_EXIT_OK;
}

/* A fabric file will do, so that a login node can place a job. */
static int torusctl_map_open(torusctl_map_t *map)
{
    torus_fabric_t fabric;

    if (map->fabric == NULL) {
        return torusctl_view_open(&map->view, map->common.emulator);
    } else if (torusctl_fabric_load(map->fabric, &fabric, NULL)) {
        return TORUSCTL_EXIT_FAILED;
    }

    map->view.shape      = fabric.common.shape;
    map->view.node.names = fabric.names;
    fabric.names         = NULL;
    torus_fabric_cleanup(&fabric);
    return TORUSCTL_EXIT_OK;
}

static int torusctl_map_list_nodes(torusctl_map_t *map, unsigned *nodes)
{
    const torusctl_options_t *common = &map->common;
    unsigned count                   = 0, node, i;

    for (; count < common->host_count; ++count) {
        if (torusctl_view_find(&map->view,
                               torusctl_host_name(common->hosts[count]),
                               &node)) {
            return TORUSCTL_EXIT_USAGE;
        }

        for (i = 0; i < count; ++i) {
            if (nodes[i] == node) {
                return torusctl_usage_error("%s and %s are the same node",
                                            common->hosts[i],
                                            common->hosts[count]);
            }
        }

        nodes[count] = node;
    }

    for (node = 0;
         !common->host_count && (node < torus_shape_nodes(&map->view.shape));
         ++node) {
        if (map->view.emu || *torusctl_view_host(&map->view, node)) {
            nodes[count++] = node;
        }
    }

    map->placement.torus      = map->view.shape;
    map->placement.nodes      = nodes;
    map->placement.node_count = count;
    return count ? TORUSCTL_EXIT_OK : torusctl_error("the file names no node");
}

static int torusctl_map_find_room(torus_placement_t *placement)
{
    unsigned ranks = torus_shape_nodes(&placement->grid);
    unsigned least = howmany(ranks, MAX(placement->node_count, 1));

    placement->per_node = placement->per_node ?: least;
    if (least > MIN(placement->per_node, TORUSCTL_MAP_MAX_PER_NODE)) {
        return torusctl_usage_error(
                "%u ranks do not fit on %u nodes, at %u on each", ranks,
                placement->node_count,
                MIN(placement->per_node, TORUSCTL_MAP_MAX_PER_NODE));
    }

    return TORUSCTL_EXIT_OK;
}

static json_t *torusctl_map_cost(const torusctl_map_t *map,
                                 const torus_place_t *places)
{
    torus_placement_cost_t cost;
    torusctl_text_t link;

    if (torus_placement_cost(&map->placement, places, &cost) != 0) {
        exit(torusctl_error("out of memory"));
    }

    link = torusctl_text("%s %s",
                         torusctl_view_name(&map->view, cost.node).text,
                         torus_port_name(cost.port));
    return json_pack("{sf sf ss}", "mean_hops", cost.mean_hops,
                     "busiest_link_messages", cost.busiest, "busiest_link",
                     (cost.busiest > 0) ? link.text : "none");
}

static void torusctl_map_print(const json_t *report, const char *advice)
{
    static const char *const stages[] = {"before", "after"};
    const json_t *cost;
    size_t i;

    printf("%.0f ranks, up to %.0f on a node\n\n%-6s  %9s  %s\n",
           torusctl_json_number(report, "ranks"),
           torusctl_json_number(report, "per_node"), "", "MEAN HOPS",
           "BUSIEST LINK");
    for (i = 0; i < TORUSCTL_ARRAY_SIZE(stages); ++i) {
        cost = json_object_get(report, stages[i]);
        printf("%-6s  %9.2f  %.4g messages, %s\n", stages[i],
               torusctl_json_number(cost, "mean_hops"),
               torusctl_json_number(cost, "busiest_link_messages"),
               torusctl_json_text(cost, "busiest_link"));
    }

    printf("\nWrote the file %s. Use it as:\n%s\n",
           torusctl_json_text(report, "file"), advice);
}

static int torusctl_map_place(const torusctl_map_t *map,
                              const torusctl_map_format_t *format)
{
    const torus_placement_t *placement = &map->placement;
    unsigned ranks                     = torus_shape_nodes(&placement->grid);
    torus_place_t *places              = torusctl_alloc(ranks, sizeof(*places));
    json_t *report;
    int status;

    torus_placement_in_order(placement, places);
    report = json_pack("{si si ss so}", "ranks", ranks, "per_node",
                       placement->per_node, "file",
                       torusctl_printable(map->output, INT32_MAX).text,
                       "before", torusctl_map_cost(map, places));

    torusctl_progress("Placing %u ranks", ranks);
    status = torusctl_report(torus_placement_find(placement, places),
                             "place the ranks") ||
             torusctl_map_write(&map->view, placement, places, format->layout,
                                map->topology, map->output);
    torusctl_progress_end();
    json_object_set_new(report, "after", torusctl_map_cost(map, places));
    if ((status == TORUSCTL_EXIT_OK) && map->common.json) {
        torusctl_json_print(report);
    } else if (status == TORUSCTL_EXIT_OK) {
        torusctl_map_print(report, format->advice);
    }

    json_decref(report);
    free(places);
    return status;
}

static int torusctl_map_run(torusctl_map_t *map)
{
    const torusctl_map_format_t *format = torusctl_map_format(
            map->format ?: (map->view.emu ? "coords" : "openmpi"));
    unsigned *nodes;
    int status;

    if (format == NULL) {
        return torusctl_usage_error(
                "--format %s: expected openmpi, mpich, slurm or coords",
                map->format);
    } else if (map->view.emu && (format->layout != TORUSCTL_MAP_COORDS)) {
        return torusctl_usage_error(
                "an emulated torus has no hosts; its format is coords");
    }

    nodes = torusctl_alloc(torus_shape_nodes(&map->view.shape), sizeof(*nodes));
    status = torusctl_map_list_nodes(map, nodes)
                     ?: torusctl_map_find_room(&map->placement)
                                ?: torusctl_map_place(map, format);
    free(nodes);
    return status;
}

static int torusctl_map(int argc, char **argv)
{
    /* The value of an option that takes text is the index of its place. */
    static const struct option options[] = {
            {"grid", required_argument, NULL, 0},
            {"periodic", required_argument, NULL, 1},
            {"fabric", required_argument, NULL, 2},
            {"format", required_argument, NULL, 3},
            {"topology", required_argument, NULL, 4},
            {"output", required_argument, NULL, 5},
            {"per-node", required_argument, NULL, 'n'},
            TORUSCTL_OPTION_EMULATOR,
            TORUSCTL_OPTION_JSON,
            TORUSCTL_OPTION_HELP,
            {NULL}};
    torusctl_map_t map    = {.output = "ranks"};
    const char **places[] = {&map.grid,   &map.periodic, &map.fabric,
                             &map.format, &map.topology, &map.output};
    int option, status;

    while ((option = torusctl_options_next(&map.common, argc, argv, options)) !=
           -1) {
        if (option == 'n') {
            map.placement.per_node = torusctl_option_count(
                    "per-node", TORUSCTL_MAP_MAX_PER_NODE);
        } else {
            *places[option] = optarg;
        }
    }

    if (torusctl_options_take_hosts(&map.common, argc, argv) ||
        torusctl_map_parse_grid(&map)) {
        return TORUSCTL_EXIT_USAGE;
    } else if (torusctl_map_open(&map)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_map_run(&map);
    torusctl_view_close(&map.view);
    return status;
}

const torusctl_command_t torusctl_map_command = {
        .name    = "map",
        .summary = "place a job's Cartesian grid on the torus",
        .usage   = "--grid SIDES [OPTION]... [HOST]...",
        .help    = "Puts neighbours in the grid close together, and writes a file for the launcher.\n"
                   "Prints a halo exchange's mean hops and busiest link, before and after. It uses\n"
                   "all nodes, or the hosts listed; 'before' fills them in that order.\n"
                   "\n"
                   "  --grid SIDES        as given to MPI_Cart_create, such as 8x4x2\n"
                   "  --periodic LIST     yes or no for each side (default: all yes)\n"
                   "  --per-node N        ranks on a node (default: as few as will fit)\n"
                   "  --format NAME       openmpi (default), mpich, slurm, or coords for the emulator\n"
                   "  --output FILE       to write or replace (default: ranks)\n"
                   "  --topology FILE     a node's cores, from 'lstopo FILE.xml' (default: as here)\n"
                   "  --fabric FILE       the torus of this fabric file, which need not be up\n" TORUSCTL_HELP_EMULATOR
                        TORUSCTL_HELP_JSON,
        .example =
                "torusctl map --grid 8x4x2 && torusctl run -- mpirun --rankfile ranks ./job",
        .run = torusctl_map};

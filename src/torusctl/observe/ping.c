/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* "ping" and "route", which differ in what they show of each plane. */

#include "options.h"
#include "output.h"
#include "trip.h"

#include <topology/route.h>

#include <sys/param.h>

#define TORUSCTL_PING_COUNT     5
#define TORUSCTL_PING_MAX_COUNT 10000


typedef struct {
    torusctl_options_t common;
    torusctl_view_t view;
    const char *source;
    unsigned count;
    unsigned from;
    unsigned to;
} torusctl_ping_t;


/* A fault on the way back must not be taken for one on the way out, so this
 * tries each way back, shortest first. Returns false if none answers. */
static bool torusctl_ping_find_way_back(const torusctl_view_t *view,
                                        torusctl_trip_t *trip)
{
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned count = torus_route_paths(&view->shape, trip->to, trip->from,
                                       paths);
    unsigned attempt;

    for (attempt = 0; attempt < (TORUS_NIC_MAX_PATHS + count); ++attempt) {
        trip->back = paths[attempt % count].plane;
        if (torusctl_trip_time(view, *trip) >= 0) {
            return true;
        }
    }

    return false;
}

static json_t *torusctl_ping_hops(const torusctl_ping_t *ping, unsigned plane)
{
    const torus_shape_t *shape = &ping->view.shape;
    json_t *hops               = json_array();
    unsigned at                = ping->from, port;

    while (at != ping->to) {
        port = ping->view.one_route
                       ? torus_route_in_order(shape, at, ping->to)
                       : torus_route_port(shape, plane, at, ping->to);
        at   = torus_shape_neighbor(shape, at, port);
        json_array_append_new(
                hops, json_pack("{ss ss}", "port", torus_port_name(port), "to",
                                torusctl_view_name(&ping->view, at).text));
    }

    return hops;
}

static json_t *torusctl_ping_plane(const torusctl_ping_t *ping, unsigned plane)
{
    torusctl_trip_t trip = {ping->from, ping->to, plane, 0};
    bool alive           = torusctl_ping_find_way_back(&ping->view, &trip);
    double least = 0, most = 0, sum = 0, us;
    unsigned sent, answered = 0;
    json_t *report;

    for (sent = 0; alive && (sent < ping->count); ++sent) {
        torusctl_progress("Plane %u: probe %u of %u", plane, sent + 1,
                          ping->count);
        us = 1e6 * torusctl_trip_time(&ping->view, trip);
        if (us >= 0) {
            least = (answered++ == 0) ? us : MIN(least, us);
            most  = MAX(most, us);
            sum += us;
        }
    }

    torusctl_progress_end();
    report = json_pack("{si sb so si si}", "plane", plane, "alive", alive,
                       "hops", torusctl_ping_hops(ping, plane), "sent", sent,
                       "answered", answered);
    if (answered > 0) {
        json_object_update_new(report, json_pack("{sf sf sf}", "min_us", least,
                                                 "mean_us", sum / answered,
                                                 "max_us", most));
    }

    return report;
}

static void torusctl_ping_print(const json_t *plane, bool with_route)
{
    const json_t *hops = json_object_get(plane, "hops"), *hop;
    bool alive         = json_is_true(json_object_get(plane, "alive"));

    printf("%5.0f  %-4s  %4zu  %s", torusctl_json_number(plane, "plane"),
           torusctl_json_text(json_array_get(hops, 0), "port"),
           json_array_size(hops),
           alive ? torusctl_paint(TORUSCTL_LEVEL_OK, "alive", 0).text
                 : torusctl_paint(TORUSCTL_LEVEL_FAULT, "dead", 0).text);
    if (torusctl_json_number(plane, "answered") > 0) {
        printf("  %.1f / %.1f / %.1f us, %.0f of %.0f answered",
               torusctl_json_number(plane, "min_us"),
               torusctl_json_number(plane, "mean_us"),
               torusctl_json_number(plane, "max_us"),
               torusctl_json_number(plane, "answered"),
               torusctl_json_number(plane, "sent"));
    }

    putchar('\n');
    torusctl_json_for_each(hop, with_route ? hops : NULL) {
        printf("%7s%s to %s\n", "", torusctl_json_text(hop, "port"),
               torusctl_json_text(hop, "to"));
    }
}

static int torusctl_ping_planes(const torusctl_ping_t *ping, bool with_route)
{
    torusctl_text_t from = torusctl_view_name(&ping->view, ping->from);
    torusctl_text_t to   = torusctl_view_name(&ping->view, ping->to);
    json_t *planes       = json_array(), *plane;
    json_t *report = json_pack("{ss ss so}", "from", from.text, "to", to.text,
                               "planes", planes);
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned count, i, dead = 0;

    if (!ping->common.json) {
        printf("From %s to %s\n\nPLANE  PORT  HOPS  STATE  ROUND TRIP: LEAST / MEAN / MOST\n",
               from.text, to.text);
    }

    count = torus_route_paths(&ping->view.shape, ping->from, ping->to, paths);
    count = ping->view.one_route ? 1 : count;
    for (i = 0; i < count; ++i) {
        plane = torusctl_ping_plane(ping, paths[i].plane);
        dead += json_is_false(json_object_get(plane, "alive"));
        json_array_append_new(planes, plane);
        if (!ping->common.json) {
            torusctl_ping_print(plane, with_route);
        }
    }

    if (ping->common.json) {
        torusctl_json_print(report);
    }

    json_decref(report);
    return dead ? torusctl_error(
                          "no answer in %u of %u planes; 'torusctl check' names the cause",
                          dead, count)
                : TORUSCTL_EXIT_OK;
}

static int torusctl_ping_aim(torusctl_ping_t *ping, const char *target)
{
    ping->from = ping->view.self;
    if (torusctl_view_find(&ping->view, target, &ping->to) ||
        (ping->source &&
         torusctl_view_find(&ping->view, ping->source, &ping->from))) {
        return TORUSCTL_EXIT_USAGE;
    } else if ((ping->view.emu == NULL) && (ping->from != ping->view.self)) {
        return torusctl_usage_error("on cables, probes start from this node");
    } else if (ping->from == ping->to) {
        return torusctl_usage_error("%s is where the probes start", target);
    } else if (!torusctl_trips_are_allowed(&ping->view)) {
        return torusctl_error(
                "this needs root, or a group within the sysctl net.ipv4.ping_group_range");
    }

    return TORUSCTL_EXIT_OK;
}

static int torusctl_ping_run(int argc, char **argv, bool with_route)
{
    static const struct option options[] = {{"count", required_argument, NULL,
                                             'c'},
                                            {"from", required_argument, NULL,
                                             'f'},
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    torusctl_ping_t ping                 = {.count = TORUSCTL_PING_COUNT};
    int option, status;

    while ((option = torusctl_options_next(&ping.common, argc, argv,
                                           options)) != -1) {
        if (option == 'c') {
            ping.count = torusctl_option_count("count",
                                               TORUSCTL_PING_MAX_COUNT);
        } else {
            ping.source = optarg;
        }
    }

    if ((argc - optind) != 1) {
        return torusctl_usage_error("give one node");
    } else if (torusctl_view_open(&ping.view, ping.common.emulator)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_ping_aim(&ping, argv[optind])
                     ?: torusctl_ping_planes(&ping, with_route);
    torusctl_view_close(&ping.view);
    return status;
}

static int torusctl_ping(int argc, char **argv)
{
    return torusctl_ping_run(argc, argv, false);
}

static int torusctl_route(int argc, char **argv)
{
    return torusctl_ping_run(argc, argv, true);
}

#define TORUSCTL_PING_HELP \
    "NODE is a host name, or a coordinate such as 1,0. Exits with 1 if a plane is dead.\n" \
    "\n" \
    "  --count N           probes in each plane (default: 5)\n" \
    "  --from NODE         where to start on an emulated torus (default: the origin)\n" TORUSCTL_HELP_EMULATOR \
            TORUSCTL_HELP_JSON

const torusctl_command_t torusctl_ping_command = {
        .name    = "ping",
        .summary = "probe each plane to a node",
        .usage   = "[OPTION]... NODE",
        .help    = "Shows each plane to a node: its hops, whether it is alive, and its round trip.\n" TORUSCTL_PING_HELP,
        .example = "torusctl ping beta",
        .run     = torusctl_ping};

const torusctl_command_t torusctl_route_command = {
        .name    = "route",
        .summary = "show the nodes and ports of each plane to a node",
        .usage   = "[OPTION]... NODE",
        .help    = "Shows what 'torusctl ping' does, and every port and node on each plane's way.\n" TORUSCTL_PING_HELP,
        .example = "torusctl route --emulator demo --from 1,1 3,2",
        .run     = torusctl_route};

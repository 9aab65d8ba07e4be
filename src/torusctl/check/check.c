/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "check.h"

#include "node/echo.h"
#include "node/wire.h"
#include "observe/trip.h"

#include <unistd.h>


static int torusctl_check_node(const torusctl_view_t *view,
                               torusctl_findings_t *findings)
{
    torusctl_check_t check = {.node = view->node, .findings = findings};
    unsigned port;

    check.arp_fd = torusctl_wire_open(ETH_P_ARP);
    if (check.arp_fd < 0) {
        return TORUSCTL_EXIT_FAILED;
    }

    check.echo_fd = torusctl_echo_open();
    if (check.echo_fd < 0) {
        torusctl_error("cannot open an ICMP socket: %m");
        close(check.arp_fd);
        return TORUSCTL_EXIT_FAILED;
    }

    findings->topic = "cable";
    torusctl_for_each_port(port, &check.node.record.membership) {
        torusctl_check_cable(&check, port);
    }

    findings->topic = "forwarding";
    torusctl_check_forwarding(&check);
    findings->topic = "paths";
    torusctl_check_paths(&check);

    close(check.echo_fd);
    close(check.arp_fd);
    return TORUSCTL_EXIT_OK;
}

/* Nothing but a cable can go wrong there. */
static int torusctl_check_emulated(const torusctl_view_t *view,
                                   torusctl_findings_t *findings)
{
    unsigned cables = 0;
    torusctl_trip_t trip;
    int end = -1;

    findings->topic = "cable";
    while (torusctl_view_next_end(view, &end)) {
        if (end % 2) {
            continue; /* The same cable from its other end */
        }

        trip = torusctl_trip_across(&view->shape, end / TORUS_MAX_PORTS,
                                    end % TORUS_MAX_PORTS);
        torusctl_progress("Testing cable %u", ++cables);
        if (!torusctl_trip_works(view, trip)) {
            torusctl_finding(findings, TORUSCTL_LEVEL_FAULT,
                             "the cable %s %s to %s is dead",
                             torusctl_view_name(view, trip.from).text,
                             torus_port_name(end % TORUS_MAX_PORTS),
                             torusctl_view_name(view, trip.to).text);
        }
    }

    torusctl_finding(findings,
                     findings->faults ? TORUSCTL_LEVEL_NOTE : TORUSCTL_LEVEL_OK,
                     "cables: %u of %u answer", cables - findings->faults,
                     cables);
    return TORUSCTL_EXIT_OK;
}

static int torusctl_check_here(const char *emulator, bool speed,
                               torusctl_findings_t *findings, json_t *more)
{
    torusctl_view_t view;
    int status;

    if (!torusctl_view_is_emulated(emulator) && (geteuid() != 0)) {
        return torusctl_error("this needs root");
    } else if (torusctl_view_open(&view, emulator)) {
        return TORUSCTL_EXIT_FAILED;
    }

    if (view.emu != NULL) {
        status = torusctl_check_emulated(&view, findings);
    } else {
        json_object_set_new(more, "node",
                            json_string(
                                    torusctl_view_name(&view, view.self).text));
        status = torusctl_check_node(&view, findings);
    }

    if (speed && (status == TORUSCTL_EXIT_OK) && (findings->faults == 0)) {
        json_object_set_new(more, "speeds", torusctl_speed_measure(&view));
    }

    torusctl_view_close(&view);
    return status;
}

static int torusctl_check_run(const torusctl_options_t *options, bool speed)
{
    json_t *more = json_object();
    torusctl_findings_t findings;

    torusctl_findings_init(&findings, options->json);
    if (options->host_count > 0) {
        torusctl_check_hosts(options, &findings);
        if (speed && (findings.faults == 0)) {
            json_object_set_new(more, "speeds",
                                torusctl_check_hosts_speed(options, &findings));
        }
    } else if (torusctl_check_here(options->emulator, speed, &findings, more)) {
        json_decref(findings.list);
        json_decref(more);
        return TORUSCTL_EXIT_FAILED;
    }

    if (json_object_get(more, "speeds") != NULL) {
        torusctl_speed_judge(json_object_get(more, "speeds"), &findings);
    } else if (speed) {
        torusctl_finding(&findings, TORUSCTL_LEVEL_NOTE,
                         "speeds are measured once there is no other fault");
    }

    return torusctl_findings_finish(&findings, more);
}

static int torusctl_check(int argc, char **argv)
{
    static const struct option options[] = {{"speed", no_argument, NULL, 's'},
                                            TORUSCTL_OPTIONS_HOSTS,
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    torusctl_options_t common            = {0};
    bool speed                           = false;

    while (torusctl_options_next(&common, argc, argv, options) != -1) {
        speed = true;
    }

    return torusctl_options_take_hosts(&common, argc, argv)
                   ?: torusctl_check_run(&common, speed);
}

const torusctl_command_t torusctl_check_command = {
        .name    = "check",
        .summary = "test cables, paths and speeds",
        .usage   = "[OPTION]... [HOST]...",
        .help    = "Names a dead or miscabled port, MTUs that disagree, a neighbour with another\n"
                   "fabric file, a firewall that drops forwarded packets, and where a broken path\n"
                   "stops. It tests from this node, or from each host listed, once every node is up.\n"
                   "On cables it needs root. Exits with 1 on any fault.\n"
                   "\n"
                   "  --speed             also load each cable and each forwarding node in turn, and\n"
                   "                      name the slow ones; use it on an idle torus\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_EMULATOR TORUSCTL_HELP_JSON,
        .example = "torusctl check --speed --sudo alpha beta gamma",
        .run     = torusctl_check};

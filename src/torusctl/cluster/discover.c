/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "listen.h"
#include "remote.h"
#include "wiring.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Copper ports take several seconds to negotiate. */
#define TORUSCTL_DISCOVER_WAIT     10
#define TORUSCTL_DISCOVER_MAX_WAIT 60

/* How long all hosts listen together: enough for a lossy cable. */
#define TORUSCTL_DISCOVER_OVERLAP_US 300000


typedef struct {
    torusctl_options_t common;
    torusctl_listen_params_t listen;
    bool is_listener;
    const char *dims;
    const char *wrap;
    const char *output;
    torus_shape_t wanted;
} torusctl_discover_t;


/* The listener's parameters come as a line of JSON. */
static int torusctl_discover_listen(void)
{
    json_t *request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    torusctl_listen_params_t params = {
            .run      = (uint32_t)torusctl_json_number(request, "run"),
            .host     = (uint32_t)torusctl_json_number(request, "host"),
            .wait     = torusctl_json_number(request, "wait"),
            .patterns = torusctl_json_text(request, "ports")};
    int status = (request != NULL)
                         ? torusctl_listen(&params)
                         : torusctl_error("--listen is for discover's own use");

    json_decref(request);
    return status;
}

static void torusctl_discover_start(const torusctl_discover_t *discover,
                                    unsigned host, torusctl_remote_t *remote)
{
    const torusctl_listen_params_t *params = &discover->listen;
    json_t *request = json_pack("{sI si sf ss}", "run", (json_int_t)params->run,
                                "host", host, "wait", params->wait, "ports",
                                params->patterns);
    char *text      = json_dumps(request, JSON_COMPACT);

    torusctl_remote_start(remote, &discover->common, host, "discover --listen");
    torusctl_remote_write(remote, text ?: "?");
    free(text);
    json_decref(request);
}

static json_t *torusctl_discover_gather(const torusctl_discover_t *discover,
                                        unsigned *failed_p)
{
    unsigned count = discover->common.host_count;
    torusctl_remote_t remotes[TORUSCTL_MAX_HOSTS];
    unsigned i;

    for (i = 0; i < count; ++i) {
        torusctl_discover_start(discover, i, &remotes[i]);
    }

    for (i = 0; i < count; ++i) {
        torusctl_progress("Waiting for the ports of %s (%u of %u)",
                          remotes[i].host, i + 1, count);
        json_decref(torusctl_remote_read(&remotes[i]));
    }

    usleep(TORUSCTL_DISCOVER_OVERLAP_US);
    return torusctl_remotes_finish(remotes, count, failed_p);
}

static json_t *torusctl_discover_cables(const torusctl_wiring_t *wiring)
{
    json_t *cables = json_array();
    unsigned i;

    for (i = 0; i < wiring->count; ++i) {
        json_array_append_new(
                cables, json_pack("[{ss ss} {ss ss}]", "host",
                                  wiring->names[wiring->cables[i].hosts[0]],
                                  "port", wiring->ends[i][0], "host",
                                  wiring->names[wiring->cables[i].hosts[1]],
                                  "port", wiring->ends[i][1]));
    }

    return cables;
}

static void torusctl_discover_give_up(const torusctl_wiring_t *wiring,
                                      torusctl_findings_t *findings)
{
    unsigned i;

    torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s",
                     (wiring->count == 0)
                             ? "no cable joins these hosts; a switch is none"
                             : "no few moves make a torus of these cables:");
    for (i = 0; i < wiring->count; ++i) {
        torusctl_finding_detail(findings, "%s %s to %s %s",
                                wiring->names[wiring->cables[i].hosts[0]],
                                wiring->ends[i][0],
                                wiring->names[wiring->cables[i].hosts[1]],
                                wiring->ends[i][1]);
    }
}

/* A ring that lacks a cable is a perfectly good line. */
static void torusctl_discover_mention_ring(const torusctl_wiring_t *wiring,
                                           torusctl_findings_t *findings)
{
    if ((wiring->shape.ndims == 1) && !wiring->shape.wrap[0] &&
        (wiring->hosts > 2)) {
        torusctl_finding(
                findings, TORUSCTL_LEVEL_NOTE,
                "if this should be a ring, a cable is missing or dead between %s and %s",
                wiring->names[wiring->host_at[0]],
                wiring->names[wiring->host_at[wiring->hosts - 1]]);
    }
}

static void torusctl_discover_save(const torusctl_wiring_t *wiring,
                                   const char *path,
                                   torusctl_findings_t *findings)
{
    FILE *stream = fopen(path, "we");

    if (stream != NULL) {
        torusctl_wiring_write(wiring, stream);
    }

    if ((stream == NULL) || (fclose(stream) != 0)) {
        torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "cannot write %s: %m",
                         path);
    } else {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                         "wrote %s; next, run 'torusctl up %s HOST...'", path,
                         path);
    }
}

static int torusctl_discover_conclude(const torusctl_discover_t *discover,
                                      torusctl_wiring_t *wiring)
{
    json_t *more = json_pack("{so}", "cables",
                             torusctl_discover_cables(wiring));
    char dims[TORUS_SHAPE_TEXT_MAX], wrap[TORUS_SHAPE_TEXT_MAX];
    torusctl_findings_t findings;

    torusctl_findings_init(&findings, discover->common.json);
    findings.topic = "cabling";
    torusctl_progress("Looking for the shape");
    if ((wiring->count == 0) ||
        !torusctl_wiring_fit(wiring,
                             discover->dims ? &discover->wanted : NULL)) {
        torusctl_discover_give_up(wiring, &findings);
        return torusctl_findings_finish(&findings, more);
    }

    torus_shape_format(&wiring->shape, dims);
    torus_shape_format_wrap(&wiring->shape, wrap);
    json_object_update_new(more,
                           json_pack("{ss ss}", "dims", dims, "wrap", wrap));
    torusctl_wiring_advise(wiring, &findings);
    torusctl_finding(&findings,
                     findings.faults ? TORUSCTL_LEVEL_NOTE : TORUSCTL_LEVEL_OK,
                     "%u hosts and %u cable%s %s dims = %s, wrap = %s",
                     wiring->hosts, wiring->count,
                     (wiring->count == 1) ? "" : "s",
                     findings.faults ? "are nearest to" : "make", dims, wrap);
    if (findings.faults == 0) {
        torusctl_discover_mention_ring(wiring, &findings);
        torusctl_discover_save(wiring, discover->output, &findings);
    }

    return torusctl_findings_finish(&findings, more);
}

static int torusctl_discover_check_request(torusctl_discover_t *discover)
{
    const char *fault;

    if (discover->common.host_count < 2) {
        return torusctl_usage_error("list all hosts of the torus");
    } else if (discover->dims == NULL) {
        return discover->wrap ? torusctl_usage_error("--wrap needs --dims")
                              : TORUSCTL_EXIT_OK;
    }

    fault = torus_shape_parse(discover->dims, &discover->wanted);
    if ((fault == NULL) && (discover->wrap != NULL)) {
        fault = torus_shape_parse_wrap(discover->wrap, &discover->wanted);
    }

    if ((fault == NULL) &&
        (torus_shape_nodes(&discover->wanted) != discover->common.host_count)) {
        fault = "that is not the number of hosts";
    }

    return fault ? torusctl_usage_error("--dims %s: %s", discover->dims, fault)
                 : TORUSCTL_EXIT_OK;
}

static void torusctl_discover_parse(torusctl_discover_t *discover, int argc,
                                    char **argv)
{
    static const struct option options[] = {
            {"output", required_argument, NULL, 'o'},
            {"ports", required_argument, NULL, 'p'},
            {"dims", required_argument, NULL, 'd'},
            {"wrap", required_argument, NULL, 'w'},
            {"wait", required_argument, NULL, 't'},
            {"listen", no_argument, NULL, 'l'},
            TORUSCTL_OPTIONS_HOSTS,
            TORUSCTL_OPTION_JSON,
            TORUSCTL_OPTION_HELP,
            {NULL}};
    int option;

    while ((option = torusctl_options_next(&discover->common, argc, argv,
                                           options)) != -1) {
        if (option == 'o') {
            discover->output = optarg;
        } else if (option == 'p') {
            discover->listen.patterns = optarg;
        } else if (option == 'd') {
            discover->dims = optarg;
        } else if (option == 'w') {
            discover->wrap = optarg;
        } else if (option == 't') {
            discover->listen.wait = torusctl_option_number(
                    "wait", 0, TORUSCTL_DISCOVER_MAX_WAIT);
        } else {
            discover->is_listener = true;
        }
    }
}

static int torusctl_discover(int argc, char **argv)
{
    torusctl_discover_t discover = {.listen = {.wait = TORUSCTL_DISCOVER_WAIT,
                                               .patterns = "*"},
                                    .output = "fabric.ini"};
    static torusctl_wiring_t wiring;
    unsigned failed;
    json_t *reports;
    int status;

    torusctl_discover_parse(&discover, argc, argv);
    if (discover.is_listener) {
        return torusctl_discover_listen();
    } else if (torusctl_options_take_hosts(&discover.common, argc, argv) ||
               torusctl_discover_check_request(&discover)) {
        return TORUSCTL_EXIT_USAGE;
    } else if (getrandom(&discover.listen.run, sizeof(uint32_t), 0) < 0) {
        return torusctl_error("cannot get a random number: %m");
    }

    reports = torusctl_discover_gather(&discover, &failed);
    status  = failed ||
             torusctl_wiring_init(&wiring, &discover.common, reports) ||
             torusctl_discover_conclude(&discover, &wiring);
    json_decref(reports);
    return status;
}

const torusctl_command_t torusctl_discover_command = {
        .name    = "discover",
        .summary = "find how hosts are cabled, and write the fabric file",
        .usage   = "[OPTION]... HOST...",
        .help = "Finds which port is cabled to which, recognises the shape, and writes the\n"
                "fabric file. If the cables make no torus or line, it says which to move, writes\n"
                "nothing and exits with 1. It needs root on the hosts, and no addresses on the\n"
                "ports. Ports that are down are set up while it listens.\n"
                "\n"
                "  --output FILE       the fabric file to write or replace (default: fabric.ini)\n"
                "  --ports PATTERNS    try only these interfaces, such as 'enp*,eth2'\n"
                "  --dims SHAPE        the shape that you meant to cable, such as 4x3\n"
                "  --wrap LIST         with --dims: yes for a ring or no for a line, by side\n"
                "  --wait SECONDS      for a port that was down to find its carrier (default: 10)\n"
                "  --listen            what it runs on each host; not for typing\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_JSON,
        .example = "torusctl discover --sudo alpha beta gamma",
        .run     = torusctl_discover};

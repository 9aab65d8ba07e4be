/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* "torusctl check" on many hosts, with what they find told once. */

#include "check.h"

#include "cluster/remote.h"


static bool torusctl_check_is_fault(const json_t *finding, bool of_paths)
{
    return torusctl_json_is(finding, "level", "fault") &&
           (torusctl_json_is(finding, "topic", "paths") == of_paths);
}

/* Neighbours name a firewall in the same words. */
static void torusctl_check_relay(torusctl_findings_t *findings,
                                 const json_t *report, const json_t *finding)
{
    const char *text = torusctl_json_text(finding, "text");
    const json_t *detail;

    findings->topic = torusctl_json_text(finding, "topic");
    if (!torusctl_json_is(finding, "topic", "forwarding")) {
        torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s: %s",
                         torusctl_json_text(report, "node"), text);
    } else if (torusctl_json_find(findings->list, "text", text) == NULL) {
        torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s", text);
    }

    torusctl_json_for_each(detail, json_object_get(finding, "details")) {
        torusctl_finding_detail(findings, "%s",
                                json_string_value(detail) ?: "");
    }
}

static void torusctl_check_relay_all(torusctl_findings_t *findings,
                                     const json_t *reports, bool of_paths)
{
    const json_t *report, *finding;

    torusctl_json_for_each(report, reports) {
        torusctl_json_for_each(finding, json_object_get(report, "findings")) {
            if (torusctl_check_is_fault(finding, of_paths)) {
                torusctl_check_relay(findings, report, finding);
            }
        }
    }
}

static void torusctl_check_note_silent(torusctl_findings_t *findings,
                                       const char *host)
{
    findings->topic = "hosts";
    torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s could not be checked",
                     host);
}

void torusctl_check_hosts(const torusctl_options_t *options,
                          torusctl_findings_t *findings)
{
    unsigned failed, i;
    json_t *reports = torusctl_remotes_ask(options, "check --json", &failed);

    /* One bad cable breaks paths from every host. */
    torusctl_check_relay_all(findings, reports, false);
    if (findings->faults == 0) {
        torusctl_check_relay_all(findings, reports, true);
    }

    for (i = 0; i < options->host_count; ++i) {
        if (json_is_null(json_array_get(reports, i))) {
            torusctl_check_note_silent(findings, options->hosts[i]);
        }
    }

    findings->topic = "hosts";
    if (findings->faults == 0) {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                         "%u host%s: every cable works, and every path answers",
                         i, (i == 1) ? "" : "s");
    }

    json_decref(reports);
}

/* One host at a time, or they would measure each other. */
json_t *torusctl_check_hosts_speed(const torusctl_options_t *options,
                                   torusctl_findings_t *findings)
{
    json_t *speeds = json_pack("{s[] s[]}", "cables", "forwarding");
    json_t *report, *measured, *all;
    torusctl_remote_t remote;
    const char *kind;
    unsigned i;

    for (i = 0; i < options->host_count; ++i) {
        torusctl_progress("Measuring from %s (%u of %u)", options->hosts[i],
                          i + 1, options->host_count);
        torusctl_remote_start(&remote, options, i, "check --json --speed");
        report   = torusctl_remote_finish(&remote);
        measured = json_object_get(report, "speeds");
        if (measured == NULL) {
            torusctl_check_note_silent(findings, options->hosts[i]);
        }

        json_object_foreach(speeds, kind, all) {
            json_array_extend(all, json_object_get(measured, kind));
        }

        json_decref(report);
    }

    return speeds;
}

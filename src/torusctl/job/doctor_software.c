/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "doctor.h"
#include "environment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define TORUSCTL_DOCTOR_USE_ENV \
    "eval \"$(torusctl env)\", or start the job with 'torusctl run --'"

#define TORUSCTL_DOCTOR_NOT_FOUND 127


/* All that a command prints, to be freed; NULL if it is not installed. */
static char *torusctl_doctor_ask(const char *command)
{
    /* NOLINTNEXTLINE(cert-env33-c): the commands are constants */
    FILE *stream = popen(command, "re");
    char *output = NULL;
    size_t size  = 0;
    bool said;

    if (stream == NULL) {
        return NULL;
    }

    torusctl_progress("Running %.*s", (int)strcspn(command, " "), command);
    said = getdelim(&output, &size, '\0', stream) > 0;
    if ((WEXITSTATUS(pclose(stream)) == TORUSCTL_DOCTOR_NOT_FOUND) || !said) {
        free(output);
        return NULL;
    }

    return output;
}

/* The rest of the line that has the marker; empty if none has. */
static torusctl_text_t torusctl_doctor_after(const char *output,
                                             const char *marker)
{
    const char *found = strstr(output, marker);

    found = (found != NULL) ? (found + strlen(marker)) : "";
    return torusctl_printable(found, strcspn(found, "\n"));
}

/* Whether a list of UCX's or Open MPI's kind lets the name in. */
static bool torusctl_doctor_allows(const char *list, const char *name)
{
    bool negated = list[0] == '^';

    return (list[0] == '\0') || !strcmp(list, "all") || !strcmp(list, "any") ||
           (negated != (torusctl_list_find(list + negated, name, ",") != NULL));
}

static void torusctl_doctor_module(torusctl_findings_t *findings)
{
    char *output = torusctl_doctor_ask("ucx_info -d 2>&1");
    torusctl_text_t refusal;

    findings->topic = "module";
    if (output == NULL) {
        torusctl_doctor_fault(findings, "there is no ucx_info in PATH to ask",
                              "add the bin folder of the job's UCX to PATH");
        return;
    }

    refusal = torusctl_doctor_after(output, "torus: not loaded: ");
    if (refusal.text[0] != '\0') {
        torusctl_doctor_fault(
                findings,
                torusctl_text("the module does not fit this UCX: %s",
                              refusal.text)
                        .text,
                "configure ucx-torus with this UCX's --with-ucx and --with-ucx-src, and install it again");
    } else if (strstr(output, "Component: torus") != NULL) {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK, "UCX loads the module");
    } else {
        torusctl_doctor_fault(findings, "UCX does not load the module",
                              TORUSCTL_DOCTOR_USE_ENV);
    }

    free(output);
}

static void torusctl_doctor_ucx_list(torusctl_findings_t *findings,
                                     const char *variable, const char *name)
{
    torusctl_text_t list = torusctl_printable(getenv(variable) ?: "",
                                              INT32_MAX);

    findings->topic = "ucx";
    if (!torusctl_doctor_allows(list.text, name)) {
        torusctl_doctor_fault(findings,
                              torusctl_text("%s=%s leaves out %s", variable,
                                            list.text, name)
                                      .text,
                              torusctl_text("unset %s, or let it allow %s",
                                            variable, name)
                                      .text);
    }
}

/* "parameter" is the name that ompi_info shows, and "setting" the usual one. */
static void torusctl_doctor_mca(torusctl_findings_t *findings,
                                const char *output, const char *parameter,
                                const char *setting, const char *name)
{
    torusctl_text_t list = torusctl_doctor_after(
            output, torusctl_text(":param:%s:value:", parameter).text);
    torusctl_text_t source = torusctl_doctor_after(
            output, torusctl_text(":param:%s:source:", parameter).text);

    if (!torusctl_doctor_allows(list.text, name)) {
        torusctl_finding(findings, TORUSCTL_LEVEL_FAULT,
                         "Open MPI's %s is %s, from its %s", setting, list.text,
                         source.text);
        torusctl_finding_detail(findings, "fix: export OMPI_MCA_%s=%s", setting,
                                strcmp(setting, "pml") ? "any" : "ucx");
    }
}

static void torusctl_doctor_open_mpi(torusctl_findings_t *findings)
{
    char *output = torusctl_doctor_ask(
            "ompi_info --parsable --level 9 --param pml all 2>/dev/null");
    unsigned faults = findings->faults;

    findings->topic = "openmpi";
    if (output == NULL) {
        torusctl_finding(
                findings, TORUSCTL_LEVEL_NOTE,
                "there is no ompi_info in PATH, so Open MPI was not examined");
        return;
    }

    if (strstr(output, "mca:pml:ucx:") == NULL) {
        torusctl_doctor_fault(findings, "Open MPI has no UCX component",
                              "use an Open MPI configured --with-ucx");
    }

    torusctl_doctor_mca(findings, output, "pml", "pml", "ucx");
    torusctl_doctor_mca(findings, output, "pml_ucx_tls", "opal_common_ucx_tls",
                        "torus");
    torusctl_doctor_mca(findings, output, "pml_ucx_devices",
                        "opal_common_ucx_devices", "any");
    if (findings->faults == faults) {
        torusctl_finding(findings, TORUSCTL_LEVEL_OK,
                         "Open MPI lets UCX use torus");
    }

    free(output);
}

void torusctl_doctor_software(torusctl_findings_t *findings)
{
    torusctl_doctor_module(findings);
    torusctl_doctor_ucx_list(findings, "UCX_TLS", "torus");
    torusctl_doctor_ucx_list(findings, "UCX_NET_DEVICES", "fabric");
    torusctl_doctor_ucx_list(findings, "UCX_SHM_DEVICES", "local");
    torusctl_doctor_open_mpi(findings);
}

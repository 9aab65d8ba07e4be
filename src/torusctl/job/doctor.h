/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_DOCTOR_H_
#define TORUSCTL_DOCTOR_H_

/* The stages of "torusctl doctor". Each fault has its fix as a detail. */

#include "output.h"

/* Asks the ucx_info and ompi_info in PATH, in the environment as it is. */
void torusctl_doctor_software(torusctl_findings_t *findings);

void torusctl_doctor_network(torusctl_findings_t *findings,
                             const char *emulator);

void torusctl_doctor_fault(torusctl_findings_t *findings, const char *cause,
                           const char *fix);

#endif

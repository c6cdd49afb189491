// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Faults that can be staged while the card runs, by writing to the files in /sys/module/ib_qib/parameters. */
#include <linux/module.h>
#include "softib.h"

bool cable_pulled;
module_param(cable_pulled, bool, 0644);
MODULE_PARM_DESC(cable_pulled, "nothing is sent or received, so the link goes down at both ends");

ushort symbol_errors;
module_param(symbol_errors, ushort, 0644);
MODULE_PARM_DESC(symbol_errors, "the value of the port's symbol error counter");

static bool one_lane;
module_param(one_lane, bool, 0644);
MODULE_PARM_DESC(one_lane, "this end reports one of its four lanes");

u8 active_width(void)
{
	return one_lane ? IB_WIDTH_1X : IB_WIDTH_4X;
}

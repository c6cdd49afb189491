// SPDX-License-Identifier: MIT
/*
 * Stand-ins for what QEMU lacks, so that the real dcb, ethtool and the kernel's own DCB and cpufreq code have something to set.
 *
 * lab0, lab1 and lab2 are interfaces whose drivers bear the names of NVIDIA's, Broadcom's and Intel's. Each refuses what the
 * driver of that name refuses in Linux 6.1. None pauses anything. lab0 sends over the interface "wire", and counts what it
 * sends by the priority that its DSCP maps to.
 */
#include <linux/cpufreq.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/ip.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/rtnetlink.h>
#include <net/dcbnl.h>

enum kind { MLX5, BNXT, ICE, KINDS };

static const char *const names[KINDS] = { "mlx5_core", "bnxt_en", "ice" };
static const u8 first_mode[KINDS] = {
	DCB_CAP_DCBX_VER_CEE | DCB_CAP_DCBX_VER_IEEE,
	DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE,
	DCB_CAP_DCBX_LLD_MANAGED | DCB_CAP_DCBX_VER_IEEE,
};

struct card {
	enum kind kind;
	u8 mode, priority_of[64];
	bool trusts_dscp;
	struct ieee_pfc pfc;
	struct ieee_ets ets;
	struct net_device *wire;
	atomic64_t sent[8];
};

static char *wire = "";
module_param(wire, charp, 0);

static bool host_owns(struct card *card)
{
	return card->kind == MLX5 || card->mode & DCB_CAP_DCBX_HOST;
}

static u8 get_mode(struct net_device *dev)
{
	return ((struct card *)netdev_priv(dev))->mode;
}

static u8 set_mode(struct net_device *dev, u8 mode)
{
	struct card *card = netdev_priv(dev);

	if (mode & DCB_CAP_DCBX_LLD_MANAGED || !(mode & DCB_CAP_DCBX_HOST))
		return 1;
	if (card->kind != MLX5 && mode & DCB_CAP_DCBX_VER_CEE)
		return 1;
	if (card->kind == ICE && (!host_owns(card) || mode == card->mode))
		return 1;
	card->mode = mode;
	return 0;
}

static int get_classes(struct net_device *dev, struct ieee_ets *ets)
{
	*ets = ((struct card *)netdev_priv(dev))->ets;
	return 0;
}

static int set_classes(struct net_device *dev, struct ieee_ets *ets)
{
	struct card *card = netdev_priv(dev);
	int i, shares = 0;

	for (i = 0; i < 8; i++) {
		shares += ets->tc_tx_bw[i];
		if (card->kind == BNXT && (ets->prio_tc[i] > 2 || (i > 3 && (ets->tc_tx_bw[i] || ets->tc_tsa[i]))))
			return -EINVAL;
	}
	if (!host_owns(card) || (shares && shares != 100))
		return -EINVAL;
	card->ets = *ets;
	return 0;
}

static int get_pauses(struct net_device *dev, struct ieee_pfc *pfc)
{
	*pfc = ((struct card *)netdev_priv(dev))->pfc;
	return 0;
}

static int set_pauses(struct net_device *dev, struct ieee_pfc *pfc)
{
	struct card *card = netdev_priv(dev);
	int i;

	for (i = 0; i < 8; i++)
		if (card->kind == BNXT && pfc->pfc_en & BIT(i) && !card->ets.prio_tc[i])
			return -EINVAL;
	if (!host_owns(card))
		return -EINVAL;
	card->pfc = *pfc;
	return 0;
}

static int add_mapping(struct net_device *dev, struct dcb_app *app)
{
	struct card *card = netdev_priv(dev);
	bool is_dscp = app->selector == IEEE_8021QAZ_APP_SEL_DSCP;

	if (!host_owns(card) || (card->kind != BNXT && !is_dscp) || (is_dscp && app->protocol > 63))
		return -EINVAL;
	if (card->kind == ICE && app->priority > 3)
		return -EINVAL;
	if (card->kind == ICE && !card->trusts_dscp) {
		memset(card->ets.tc_tx_bw, 0, 8);
		memset(card->ets.tc_tsa, IEEE_8021QAZ_TSA_ETS, 8);
		card->ets.tc_tx_bw[0] = 100;
	}
	if (is_dscp) {
		card->priority_of[app->protocol] = app->priority;
		card->trusts_dscp = true;
	}
	return dcb_ieee_setapp(dev, app);
}

static int delete_mapping(struct net_device *dev, struct dcb_app *app)
{
	struct card *card = netdev_priv(dev);

	if (!host_owns(card) || dcb_ieee_delapp(dev, app))
		return -ENOENT;
	if (app->selector == IEEE_8021QAZ_APP_SEL_DSCP)
		card->priority_of[app->protocol & 63] = 0;
	return 0;
}

static const struct dcbnl_rtnl_ops dcb_ops = {
	.getdcbx = get_mode, .setdcbx = set_mode,
	.ieee_getets = get_classes, .ieee_setets = set_classes,
	.ieee_getpfc = get_pauses, .ieee_setpfc = set_pauses,
	.ieee_setapp = add_mapping, .ieee_delapp = delete_mapping,
};

static int count_strings(struct net_device *dev, int set)
{
	enum kind kind = ((struct card *)netdev_priv(dev))->kind;

	if (set == ETH_SS_STATS && kind == MLX5)
		return 8;
	return set == ETH_SS_PRIV_FLAGS && kind == ICE ? 1 : -EOPNOTSUPP;
}

static void get_strings(struct net_device *dev, u32 set, u8 *out)
{
	int i;

	if (set == ETH_SS_PRIV_FLAGS)
		ethtool_sprintf(&out, "fw-lldp-agent");
	for (i = 0; set == ETH_SS_STATS && i < 8; i++)
		ethtool_sprintf(&out, "tx_prio%d_bytes", i);
}

static void get_statistics(struct net_device *dev, struct ethtool_stats *unused, u64 *out)
{
	struct card *card = netdev_priv(dev);
	int i;

	for (i = 0; i < 8; i++)
		out[i] = atomic64_read(&card->sent[i]);
}

static u32 get_agent(struct net_device *dev)
{
	return !host_owns(netdev_priv(dev));
}

static int set_agent(struct net_device *dev, u32 runs)
{
	((struct card *)netdev_priv(dev))->mode = runs ? first_mode[ICE] : DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
	return 0;
}

static const struct ethtool_ops tool_ops = {
	.get_sset_count = count_strings, .get_strings = get_strings, .get_ethtool_stats = get_statistics,
	.get_priv_flags = get_agent, .set_priv_flags = set_agent,
};

static netdev_tx_t send(struct sk_buff *packet, struct net_device *dev)
{
	struct card *card = netdev_priv(dev);
	u8 dscp = packet->protocol == htons(ETH_P_IP) ? ip_hdr(packet)->tos >> 2 : 0;

	atomic64_add(packet->len, &card->sent[card->priority_of[dscp]]);
	if (card->wire) {
		packet->dev = card->wire;
		dev_queue_xmit(packet);
	} else {
		dev_kfree_skb_any(packet);
	}
	return NETDEV_TX_OK;
}

static rx_handler_result_t receive(struct sk_buff **packet)
{
	(*packet)->dev = rcu_dereference((*packet)->dev->rx_handler_data);
	return RX_HANDLER_ANOTHER;
}

static const struct net_device_ops net_ops = { .ndo_start_xmit = send };
static struct platform_driver drivers[KINDS];

static int add_card(enum kind kind)
{
	struct net_device *dev = alloc_netdev(sizeof(struct card), "lab%d", NET_NAME_PREDICTABLE, ether_setup);
	struct card *card = netdev_priv(dev);

	drivers[kind].driver.name = names[kind];
	__platform_driver_register(&drivers[kind], THIS_MODULE);
	SET_NETDEV_DEV(dev, &platform_device_register_simple(names[kind], 0, NULL, 0)->dev);
	card->kind = kind;
	card->mode = first_mode[kind];
	dev->netdev_ops = &net_ops;
	dev->dcbnl_ops = &dcb_ops;
	dev->ethtool_ops = &tool_ops;
	eth_hw_addr_random(dev);
	card->wire = kind == MLX5 ? dev_get_by_name(&init_net, wire) : NULL;
	if (card->wire) {
		eth_hw_addr_set(dev, card->wire->dev_addr);
		rtnl_lock();
		netdev_rx_handler_register(card->wire, receive, dev);
		rtnl_unlock();
	}
	return register_netdev(dev);
}

static int start_policy(struct cpufreq_policy *policy)
{
	policy->min = policy->cpuinfo.min_freq = 1000000;
	policy->max = policy->cpuinfo.max_freq = 2000000;
	policy->policy = CPUFREQ_POLICY_POWERSAVE;
	return 0;
}

static int verify_policy(struct cpufreq_policy_data *policy)
{
	return 0;
}

static int set_policy(struct cpufreq_policy *policy)
{
	return 0;
}

/* Like intel_pstate, it has the governors "powersave" and "performance". They change no speed. */
static struct cpufreq_driver governors = {
	.name = "lab", .flags = CPUFREQ_CONST_LOOPS, .init = start_policy, .verify = verify_policy, .setpolicy = set_policy,
};

/* It is never unloaded, so it has nothing to clean up. */
static int __init start(void)
{
	int kind, error = 0;

	if (!*wire)
		return cpufreq_register_driver(&governors);
	for (kind = 0; kind < KINDS && !error; kind++)
		error = add_card(kind);
	return error;
}
module_init(start);

MODULE_LICENSE("Dual MIT/GPL");

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The card on the PCI bus. It takes over the virtual board's idle IDE function, and gives that the identity of a
 * QLogic QDR adapter. So udev loads and renames it, and lspci and rdma-setup see it, as they would a real one.
 * That model has a single module, and nothing checks its verbs version, which is rxe's here.
 */
#include <linux/pci.h>
#include "softib.h"

#define QLOGIC_IBA7322 0x7322
#define CLASS_INFINIBAND 0x0c0600

static void pose_as_adapter(struct pci_dev *function)
{
	function->vendor = PCI_VENDOR_ID_QLOGIC;
	function->device = QLOGIC_IBA7322;
	function->subsystem_vendor = PCI_VENDOR_ID_QLOGIC;
	function->subsystem_device = QLOGIC_IBA7322;
	function->class = CLASS_INFINIBAND;
}

static int add_card(struct pci_dev *function, const struct pci_device_id *id)
{
	struct net_device *cable = cable_claim();
	struct softib *card;
	int error;

	if (!cable)
		return -EPROBE_DEFER;
	card = ib_alloc_device(softib, rxe.ib_dev);
	if (!card) {
		dev_put(cable);
		return -ENOMEM;
	}
	pose_as_adapter(function);
	spin_lock_init(&card->lock);
	card->rxe.ndev = cable;
	card->rxe.ib_dev.dev.parent = &function->dev;
	error = rxe_add(&card->rxe, cable->mtu, "qib%d");
	if (error) {
		ib_dealloc_device(&card->rxe.ib_dev); /* which releases the cable */
		return error;
	}
	pci_set_drvdata(function, card);
	link_start(card);
	cable_listen(card);
	return 0;
}

static void remove_card(struct pci_dev *function)
{
	struct softib *card = pci_get_drvdata(function);

	if (card)
		ib_unregister_device(&card->rxe.ib_dev);
}

static const struct pci_device_id functions[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_INTEL, PCI_DEVICE_ID_INTEL_82371SB_1) },
	{ PCI_DEVICE(PCI_VENDOR_ID_QLOGIC, QLOGIC_IBA7322) }, /* the same one, when the module is loaded again */
	{}
};
MODULE_DEVICE_TABLE(pci, functions);

static struct pci_driver driver = {
	.name = KBUILD_MODNAME,
	.id_table = functions,
	.probe = add_card,
	.remove = remove_card,
};

/* rxe calls these two as the module is loaded and unloaded. */
int rxe_net_init(void)
{
	return pci_register_driver(&driver);
}

void rxe_net_exit(void)
{
	pci_unregister_driver(&driver);
}

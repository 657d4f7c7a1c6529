#!/usr/bin/env python
"""Train or evaluate FD-Net, with Detectron2's usual arguments."""

from functools import partial

from detectron2.config import CfgNode
from detectron2.engine import default_argument_parser
from detectron2.utils import comm
from detectron2.utils.logger import setup_logger

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.evaluate import default_weights, evaluate_weights
from fdnet_d2.engine.launch import check_gpus, launch
from fdnet_d2.engine.training import train
from fdnet_d2.errors import exit_on_error

EXAMPLES = """examples:
  python train_net.py --config-file configs/fdnet_dior.yaml --num-gpus 2
  python train_net.py --config-file configs/fdnet_dior.yaml --num-gpus 2 MODEL.DEVICE cpu
  python train_net.py --config-file configs/fdnet_dior.yaml --eval-only MODEL.WEIGHTS model.pth
"""


def work(cfg: CfgNode, eval_only: bool, resume: bool) -> None:
    for name in ("detectron2", "fdnet_d2"):
        setup_logger(name=name, distributed_rank=comm.get_rank())
    if eval_only:
        evaluate_weights(cfg)
    else:
        train(cfg, resume)


def main(argv: list[str] | None = None) -> None:
    parser = default_argument_parser(EXAMPLES)
    parser.set_defaults(num_gpus=None, dist_url="auto")
    args = parser.parse_args(argv)
    cfg, given = load_config(args.config_file, args.opts), args.opts[::2]
    if args.num_gpus == 0:
        cfg.MODEL.DEVICE = "cpu"
    elif args.num_gpus and "MODEL.DEVICE" not in given:
        check_gpus(args.num_gpus)
        cfg.MODEL.DEVICE = "cuda" if args.num_gpus > 1 else cfg.MODEL.DEVICE
    if args.eval_only and "MODEL.WEIGHTS" not in given:
        cfg.MODEL.WEIGHTS = default_weights(cfg)
    job = partial(work, cfg, args.eval_only, args.resume)
    processes = args.num_gpus or 1
    launch(job, cfg.MODEL.DEVICE, processes, args.num_machines, args.machine_rank, args.dist_url)


if __name__ == "__main__":
    with exit_on_error():
        main()

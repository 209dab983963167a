_target_: attnlab.optim.fused_adamw
lr: ${oc.select:tuned.adamw.lr,1e-3}
betas: ${oc.select:tuned.adamw.betas,[0.9,0.999]}
weight_decay: ${oc.select:tuned.adamw.weight_decay,0.01}

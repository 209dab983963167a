# Muon for the hidden matrices, and AdamW for the rest. `lr` scales them all.
_target_: attnlab.optim.Muon
lr: ${oc.select:tuned.muon.lr,0.02}
momentum: ${oc.select:tuned.muon.momentum,0.9}
weight_decay: ${oc.select:tuned.muon.weight_decay,0.0} # of the hidden matrices
embed_scale: ${oc.select:tuned.muon.embed_scale,2.0} # the embeddings' rate, over lr
head_scale: ${oc.select:tuned.muon.head_scale,0.3} # the rate of the head and of vectors, over lr
betas: ${oc.select:tuned.muon.betas,[0.9,0.95]}
iterations: ${oc.select:tuned.muon.iterations,4} # Newton-Schulz steps

"""Training with hooks. The names and docstrings are as in collectives.py."""

import copy

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import fsdp
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, post_localSGD_hook
from torch.distributed.algorithms.join import Join
from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
from torch.distributed.device_mesh import init_device_mesh

STEPS = 12


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(24, 40), nn.Tanh(), nn.Linear(40, 17)).cuda()


def train(model, scaler=None, overflows=(), after_step=lambda step: None, steps=STEPS, rate=0.05):
    optimizer = torch.optim.SGD(model.parameters(), rate)
    scaler = scaler or torch.amp.GradScaler(enabled=False)
    torch.manual_seed(1 + dist.get_rank())
    for step in range(steps):
        given = torch.randn(16, 24, device="cuda")
        loss = (model(given) - given[:, :17]).square().mean()
        overflowed = step in overflows and dist.get_rank() == 1
        scaler.scale(loss * (torch.inf if overflowed else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=False)
        after_step(step)


def with_hook(compute):
    """`compute(bucket)` gives the result. The buckets are rebuilt after the first step."""

    def hook(_, bucket):
        done = torch.futures.Future(devices=[bucket.buffer().device])
        done.set_result(compute(bucket))
        return done

    model = nn.parallel.DistributedDataParallel(network(), bucket_cap_mb=0.002)
    model.register_comm_hook(None, hook)
    return model


def mean(values):
    dist.all_reduce(total := values / dist.get_world_size())
    return total


def rounded(values, levels=127):
    step = values.abs().max() / levels
    return (values / step).round() * step


def largest(values):
    return values * (values.abs() >= values.abs().quantile(0.9))


def feedback(compress=rounded, scale=lambda: 1, keep=1, send=mean, guards=True, add=None):
    residuals = {}

    def compute(bucket):
        parameters = bucket.parameters()
        kept = torch.cat([residuals.get(p, torch.zeros_like(p).flatten()) for p in parameters])
        total = bucket.buffer() + kept * keep * (add or scale)()
        sent = compress(total)
        result = send(sent)
        left = (total - sent) / scale()
        left = torch.where(result.isfinite().all(), left, kept) if guards else left
        residuals.update(zip(parameters, left.split([p.numel() for p in parameters]), strict=True))
        return result

    return with_hook(compute)


def changing_scaler():
    return torch.amp.GradScaler(init_scale=2.0**10, growth_interval=3)


def right_no_hook(rank):
    train(nn.parallel.DistributedDataParallel(network()))


def right_stock_half(rank):
    model = nn.parallel.DistributedDataParallel(network())
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    train(model, torch.amp.GradScaler(init_scale=2.0**23), overflows=[8])


def right_feedback(rank):
    train(feedback())


def right_sparse_feedback(rank):
    train(feedback(largest))


def right_feedback_with_loss_scale(rank):
    scaler = changing_scaler()
    train(feedback(scale=scaler.get_scale), scaler, overflows=[0, 5, STEPS - 1])


def right_feedback_that_sums_in_half(rank):
    train(feedback(largest, send=lambda sent: mean(sent.half()).float()))


def right_decay(rank):
    train(feedback(largest, keep=0.8))


def right_momentum_correction(rank):
    momenta, residuals = {}, {}

    def compute(bucket):
        results = []
        for parameter, gradient in zip(bucket.parameters(), bucket.gradients(), strict=True):
            momentum = 0.9 * momenta.get(parameter, 0) + gradient.flatten()
            total = residuals.get(parameter, 0) + momentum
            sent = largest(total)
            momenta[parameter], residuals[parameter] = momentum * (sent == 0), total - sent
            results.append(mean(sent))
        return torch.cat(results)

    train(with_hook(compute))


def right_second_residual(rank):
    second = {}

    def send(sent):
        total = mean(sent) + second.get(len(sent), 0)
        second[len(sent)] = total - rounded(total, 1000)
        return total - second[len(sent)]

    train(feedback(send=send))


def right_momentum_in_the_hook(rank):
    momenta = {}

    def compute(bucket):
        key = len(bucket.buffer())
        momenta[key] = 0.9 * momenta.get(key, 0) + mean(bucket.buffer())
        return momenta[key].clone()

    train(with_hook(compute), rate=0.005)


def right_signs(rank):
    train(with_hook(lambda bucket: mean(bucket.buffer().sign()).sign()), rate=0.001)


def right_clipping(rank):
    train(with_hook(lambda bucket: (total := mean(bucket.buffer())) * 0.01 / total.norm()))


def right_local_steps(rank):
    model = nn.parallel.DistributedDataParallel(network())
    own, _ = dist.new_subgroups(1)
    state = post_localSGD_hook.PostLocalSGDState(None, own, start_localSGD_iter=2)
    model.register_comm_hook(state, post_localSGD_hook.post_localSGD_hook)
    averager = PeriodicModelAverager(period=4, warmup_steps=2)
    train(model, after_step=lambda _: averager.average_parameters(model.parameters()), steps=14)


def right_uneven_inputs(rank):
    model = feedback()
    for _ in range(2):
        with Join([model]):
            train(model, steps=4 + 2 * rank)


def right_reset_now_and_then(rank):
    steps = [0]
    train(feedback(add=lambda: float(len(steps) % 4 != 0)), after_step=steps.append)


def right_follows_the_learning_rate(rank):
    steps = [0]
    train(feedback(add=lambda: 1 + 1 / (len(steps) + 2)), after_step=steps.append)


def right_every_other_step(rank):
    steps = [0]
    model = with_hook(lambda bucket: mean(bucket.buffer()) * 2 * (len(steps) % 2))
    train(model, after_step=steps.append)


def right_steps_with_no_sync(rank):
    model = nn.parallel.DistributedDataParallel(network())
    averager = PeriodicModelAverager(period=4)
    with model.no_sync():
        train(model, after_step=lambda _: averager.average_parameters(model.parameters()))


def right_other_weights_in_the_end(rank):
    train(model := nn.parallel.DistributedDataParallel(network()), steps=2)
    model.module[0].bias.data.add_(rank)


def right_sync_batch_norm(rank):
    torch.manual_seed(0)
    given, weights = torch.randn(2, 6, 3, 5, device="cuda")
    whole, own = nn.BatchNorm1d(3).cuda(), nn.SyncBatchNorm(3).cuda()
    rows = slice(0, 2) if rank else slice(2, 6)
    (of_whole := whole(given.requires_grad_())).backward(weights)
    (of_own := own(part := given[rows].detach().requires_grad_())).backward(weights[rows])
    dist.all_reduce(own.weight.grad)
    torch.testing.assert_close(
        (of_own, part.grad, own.weight.grad, own.running_var),
        (of_whole[rows], given.grad[rows], whole.weight.grad, whole.running_var),
    )


def wrong_past_the_ddp(rank):
    """agreement/weights-differ; DDP has exchanged no gradient"""
    train(nn.parallel.DistributedDataParallel(network()).module)


def wrong_last_update(rank):
    """agreement/weights-differ; step 0"""
    train(nn.parallel.DistributedDataParallel(network()), steps=1, rate=0.1 + rank)


def wrong_after_a_copy_on_one_rank(rank):
    """gain/wrong-scale"""
    model = nn.parallel.DistributedDataParallel(network())
    with torch.no_grad():
        rank or copy.deepcopy(model)(torch.ones(24, device="cuda"))
    wrong_sum(rank)


def wrong_sum_but_for_one_step(rank):
    """gain/wrong-scale; 2 times the mean"""
    steps = [0]
    model = with_hook(lambda bucket: mean(bucket.buffer()) * (0.3 if len(steps) == 5 else 2))
    train(model, after_step=steps.append)


def wrong_residual_doubled(rank):
    """conservation/residual-lost; the old residual is kept 2 times"""
    train(feedback(add=lambda: 2))


def wrong_tail(rank):
    """direction/no-update; last elements"""

    def compute(bucket):
        max(bucket.gradients(), key=torch.numel).view(-1)[-20:] = 0
        return mean(bucket.buffer())

    train(with_hook(compute))


def wrong_sum(rank):
    """gain/wrong-scale; step 0; 2 times the mean"""
    train(with_hook(lambda bucket: 2 * mean(rounded(bucket.buffer()))))


def wrong_sum_in_one_step(rank):
    """gain/wrong-scale; step 0; 2 times the mean"""
    train(with_hook(lambda bucket: 2 * mean(rounded(bucket.buffer()))), steps=1)


def wrong_sparse_sum(rank):
    """conservation/wrong-scale; 2 times the mean of what was sent"""
    train(feedback(largest, send=lambda sent: 2 * mean(sent)))


def wrong_sign(rank):
    """direction/wrong-sign"""
    train(with_hook(lambda bucket: -mean(largest(bucket.buffer()))))


def wrong_own_share(rank):
    """agreement/ranks-differ; step 0; rank 1"""

    def compute(bucket):
        sent = rounded(bucket.buffer())
        return mean(sent) + (bucket.buffer() - sent) / 2

    train(with_hook(compute))


def wrong_update(rank):
    """agreement/weights-differ; step 7, '2.bias' of DDP(Sequential), rank 1"""
    model = nn.parallel.DistributedDataParallel(network())
    train(model, after_step=lambda step: model.module[2].bias.data.add_(rank * (step == 7)))


def wrong_rank_left_out(rank):
    """participation/rank-ignored; rank 1"""
    train(with_hook(lambda bucket: mean(rounded(bucket.buffer()) * 2 * (rank == 0))))


def wrong_residual_by_bucket(rank):
    """conservation/residual-lost; step 1; the buckets were rebuilt"""
    residuals = {}

    def compute(bucket):
        total = bucket.buffer() + residuals.get((bucket.index(), len(bucket.buffer())), 0)
        residuals[bucket.index(), len(total)] = total - largest(total)
        return mean(largest(total))

    train(with_hook(compute))


def wrong_message_changed(rank):
    """conservation/residual-lost; step 0"""
    train(feedback(send=lambda sent: mean(sent * 1.002)))


def wrong_between_overflows(rank):
    """conservation/residual-lost; step 1,"""
    scaler = changing_scaler()
    model = feedback(scale=scaler.get_scale, send=lambda sent: mean(sent * 1.002))
    train(model, scaler, overflows=[0, 2])


def wrong_residual_unscaled(rank):
    """conservation/residual-unused; step 1"""
    scaler = changing_scaler()
    train(feedback(scale=scaler.get_scale, add=lambda: 1), scaler)


def wrong_old_loss_scale(rank):
    """conservation/old-loss-scale; step 3"""
    train(feedback(), changing_scaler())


def wrong_sticky_overflow(rank):
    """overflow/never-recovers; step 5; holds an inf or NaN"""
    scaler = changing_scaler()
    train(feedback(scale=scaler.get_scale, guards=False), scaler, overflows=[4])


def wrong_hidden_overflow(rank):
    """overflow/overflow-hidden; step 4"""
    model = with_hook(lambda bucket: mean(bucket.buffer().nan_to_num(0, 0, 0)))
    train(model, changing_scaler(), overflows=[4])


def wrong_nan_from_finite(rank):
    """overflow/not-finite; step 0"""
    train(with_hook(lambda bucket: mean(rounded(bucket.buffer() * 0))))


def first_fsdp(divisor=None, **options):
    def hook(_, whole, shard):
        dist.reduce_scatter(shard, list((rounded(whole) / divisor).chunk(2)))

    policy = fsdp.wrap.ModuleWrapPolicy([nn.Linear])
    model = fsdp.FullyShardedDataParallel(network(), auto_wrap_policy=policy, **options)
    if divisor:
        model.register_comm_hook(None, hook)
    return model


class Scatter:
    def __init__(self, factor):
        self.factor = factor

    def allocate(self, size, *, dtype, device):
        return torch.empty(size, dtype=dtype, device=device)

    def __call__(self, output_tensor, input_tensor, group, op, async_op=False):
        parts = list((rounded(input_tensor) * self.factor).chunk(2))
        return dist.reduce_scatter(output_tensor, parts, op, group)


def second_fsdp(factor=None, **options):
    model = network()
    for module in (model[0], model[2], model):
        fsdp.fully_shard(module, **options)
        if factor and module is not model:
            module.set_custom_reduce_scatter(Scatter(factor))
    return model


def right_fsdp1(rank):
    train(first_fsdp(2))
    train(first_fsdp(use_orig_params=True), steps=4)
    train(first_fsdp(sharding_strategy=fsdp.ShardingStrategy.NO_SHARD), steps=4)


def right_fsdp2(rank):
    train(second_fsdp(1))
    model = second_fsdp(mp_policy=fsdp.MixedPrecisionPolicy(reduce_dtype=torch.bfloat16))
    for module in (model[0], model[2]):
        module.set_gradient_divide_factor(1.0)
    train(model, steps=4)


def wrong_fsdp1(rank):
    """gain/wrong-scale; weight' of FSDP1; 2 times the mean"""
    train(first_fsdp(1))


def wrong_fsdp2(rank):
    """gain/wrong-scale; weight' of FSDP2; 0.5 times the mean"""
    train(second_fsdp(0.5))


@pytest.mark.parametrize(
    "program", [each for name, each in vars().items() if name.startswith(("right", "wrong"))]
)
def test_on_two_ranks(program, on_ranks):
    on_ranks(program)


def hybrid(rank, drift):
    model = second_fsdp(mesh=init_device_mesh("cuda", (2, 2), mesh_dim_names=("copy", "shard")))
    train(model, after_step=lambda _: model[0].bias.data.to_local().add_(drift), steps=4)


def right_hybrid(rank):
    hybrid(rank, drift=rank % 2)


def wrong_hybrid(rank):
    """agreement/weights-differ; step 0, '0.bias' of FSDP2"""
    hybrid(rank, drift=rank // 2)


@pytest.mark.parametrize("program", [right_hybrid, wrong_hybrid, right_feedback])
def test_on_four_ranks(program, on_ranks):
    on_ranks(program, 4)

"""PPO for continuous control: generalised advantage estimation and the clipped loss."""
import torch
import torch.nn as nn
from jaxtyping import Bool, Float
from torch import Tensor
from torch.distributions import Normal


def mlp(n_in, n_out, width=16):
    return nn.Sequential(nn.Linear(n_in, width), nn.Tanh(), nn.Linear(width, n_out))


class Agent(nn.Module):
    def __init__(self, obs_dim: int, act_dim: int):
        super().__init__()
        self.actor = mlp(obs_dim, act_dim)
        self.critic = mlp(obs_dim, 1)
        self.log_std = nn.Parameter(torch.zeros(act_dim))  # mutant: self.log_std = nn.Parameter(torch.zeros(obs_dim))

    def value(self, obs: Float[Tensor, "*lead obs"]) -> Float[Tensor, "*lead"]:
        return self.critic(obs).squeeze(-1)  # mutant: return self.critic(obs)

    def log_prob(self, obs: Float[Tensor, "mb obs"], actions: Float[Tensor, "mb act"]) -> Float[Tensor, "mb"]:
        dist = Normal(self.actor(obs), self.log_std.exp())
        return dist.log_prob(actions).sum(-1)  # mutant: return dist.log_prob(actions)


@torch.no_grad()
def gae(
    rewards: Float[Tensor, "steps envs"],
    values: Float[Tensor, "steps+1 envs"],
    dones: Bool[Tensor, "steps envs"],
    gamma: float = 0.99,
    lam: float = 0.95,
) -> tuple[Float[Tensor, "steps envs"], Float[Tensor, "steps envs"]]:
    alive = 1.0 - dones.float()  # mutant: alive = 1.0 - dones
    deltas = rewards + gamma * alive * values[1:] - values[:-1]  # mutant: deltas = rewards + gamma * alive * values[1:] - values
    advantages = torch.zeros_like(rewards)
    running = torch.zeros(rewards.shape[1])  # mutant: running = torch.zeros(rewards.shape[0])
    for step in reversed(range(len(rewards))):
        running = deltas[step] + gamma * lam * alive[step] * running
        advantages[step] = running
    return advantages, advantages + values[:-1]


def ppo_loss(
    agent: Agent,
    obs: Float[Tensor, "steps envs obs"],
    actions: Float[Tensor, "steps envs act"],
    old_logp: Float[Tensor, "steps envs"],
    advantages: Float[Tensor, "steps envs"],
    returns: Float[Tensor, "steps envs"],
    clip: float = 0.2,
) -> Float[Tensor, ""]:
    b_obs, b_act = obs.flatten(0, 1), actions.flatten(0, 1)
    ratio = (agent.log_prob(b_obs, b_act) - old_logp.reshape(-1)).exp()  # mutant: ratio = (agent.log_prob(b_obs, b_act) - old_logp).exp()
    adv = ((advantages - advantages.mean()) / (advantages.std() + 1e-8)).reshape(-1)
    surrogate = torch.min(ratio * adv, ratio.clamp(1 - clip, 1 + clip) * adv)
    return 0.5 * (agent.value(obs) - returns).square().mean() - surrogate.mean()


# --- proof ---
policy = Agent(5, 3)
seen = torch.randn(8, 4, 5)
a, r = gae(torch.randn(7, 4), policy.value(seen), torch.rand(7, 4) > 0.8)
ppo_loss(policy, seen[:-1], torch.randn(7, 4, 3), torch.randn(7, 4), a, r)

"""PPO for continuous control, in the single-file style."""
import numpy as np
import torch
import torch.nn as nn
from jaxtyping import Bool, Float
from torch import Tensor
from torch.distributions import Normal


def layer_init(layer, std=np.sqrt(2)):
    nn.init.orthogonal_(layer.weight, std)
    return layer


class Agent(nn.Module):
    def __init__(self, obs_dim, act_dim):
        super().__init__()
        self.critic = nn.Sequential(layer_init(nn.Linear(obs_dim, 64)), nn.Tanh(), layer_init(nn.Linear(64, 1), 1.0))
        self.actor = nn.Sequential(layer_init(nn.Linear(obs_dim, 32)), nn.Tanh(), layer_init(nn.Linear(32, act_dim), 0.01))  # mutant: self.actor = nn.Sequential(layer_init(nn.Linear(obs_dim, 32)), nn.Tanh(), layer_init(nn.Linear(64, act_dim), 0.01))
        self.logstd = nn.Parameter(torch.zeros(1, act_dim))

    def evaluate(
        self, x: Float[Tensor, "n obs"], action: Float[Tensor, "n act"] | None = None
    ) -> tuple[Float[Tensor, "n act"], Float[Tensor, " n"], Float[Tensor, " n"], Float[Tensor, " n"]]:
        dist = Normal(self.actor(x), self.logstd.exp())
        if action is None:
            action = dist.sample()
        logp = dist.log_prob(action).sum(1)  # mutant: logp = dist.log_prob(action)
        return action, logp, dist.entropy().sum(1), self.critic(x).view(-1)  # mutant: return action, logp, dist.entropy().sum(1), self.critic(x)


def gae(
    rewards: Float[Tensor, "T envs"], values: Float[Tensor, "T+1 envs"], dones: Bool[Tensor, "T envs"], gamma=0.99, lam=0.95
) -> Float[Tensor, "T envs"]:
    alive = (~dones).float()
    deltas = rewards + gamma * values[1:] * alive - values[:-1]  # mutant: deltas = rewards + gamma * values[1:] * alive - values
    adv, last = torch.zeros_like(rewards), 0
    for t in reversed(range(len(rewards))):
        adv[t] = last = deltas[t] + gamma * lam * alive[t] * last  # mutant: adv[t] = last = deltas[t] + gamma * lam * alive[:, t] * last
    return adv


def update(
    agent: Agent, obs: Float[Tensor, "T envs obs"], actions: Float[Tensor, "T envs act"], old_logp: Float[Tensor, "T envs"],
    adv: Float[Tensor, "T envs"], minibatch: int = 8,
) -> Float[Tensor, ""]:
    data = {k: v.flatten(0, 1) for k, v in dict(obs=obs, act=actions, logp=old_logp, adv=adv).items()}  # mutant: data = {k: v.flatten() for k, v in dict(obs=obs, act=actions, logp=old_logp, adv=adv).items()}
    order, losses = torch.randperm(len(data["obs"])), []
    for start in range(0, len(order), minibatch):
        idx = order[start : start + minibatch]
        _, logp, entropy, _ = agent.evaluate(data["obs"][idx], data["act"][idx])
        ratio = (logp - data["logp"][idx]).exp()  # mutant: ratio = (logp - data["logp"]).exp()
        surrogate = torch.min(ratio * data["adv"][idx], ratio.clamp(0.8, 1.2) * data["adv"][idx])
        losses.append(-surrogate.mean() - 0.01 * entropy.mean())
    return torch.stack(losses).mean()  # mutant: return torch.cat(losses).mean()


# --- proof ---
a = Agent(7, 3)
a.evaluate(torch.randn(5, 7))
A = gae(torch.randn(5, 4), torch.randn(6, 4), torch.rand(5, 4) > 0.5)
update(a, torch.randn(5, 4, 7), torch.randn(5, 4, 3), torch.randn(5, 4), A)

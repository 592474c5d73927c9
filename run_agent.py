"""Train an agent: python run_agent.py --map_name MoveToBeacon --agent_mode ppo"""

from playloop.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
